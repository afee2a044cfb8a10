"""Fingerprints of the code that makes a result. Comments, docstrings, layout and unrelated modules do not count."""

import ast
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from clin_assets.core.cache import cached
from clin_assets.core.files import files_in, fingerprint

PACKAGE = Path(__file__).parent.parent

GATEWAY = "clin_assets.studies.context"
ON_REQUEST = {"clin_assets.ml.llm": "llm", "clin_assets.ml.embedder": "embedder"}
"""Every method imports the gateway, but reaches these modules only if it asks the gateway for that attribute."""


@dataclass(frozen=True)
class Module:
    digest: str
    """Of its syntax tree, and for a package also of its word lists, prompts and other data files."""
    imports: list[str]
    requests: list[str]


def reached(cache_folder: Path, *roots: str) -> dict[str, str]:
    """The digest of each of this package's modules that the modules `roots` can run, by name."""
    modules = _modules(cache_folder)
    found: dict[str, str] = {}
    waiting = list(roots)
    while waiting:
        if (name := waiting.pop()) in modules and name not in found:
            found[name] = modules[name].digest
            waiting.append(name.rpartition(".")[0])
            if name == GATEWAY:
                waiting += set(modules[name].imports) - set(ON_REQUEST)
            else:
                waiting += modules[name].imports
                waiting += modules[name].requests if name.startswith("clin_assets.studies.") else []
    return found


def code_fingerprint(cache_folder: Path, *roots: str) -> str:
    return fingerprint(reached(cache_folder, *roots))


@cache
def _modules(cache_folder: Path) -> dict[str, Module]:
    """Parsing the package takes a second, so what it finds is cached by the package's bytes."""

    content = package_fingerprint()
    file = cached(cache_folder / "code" / f"{content}.json", lambda draft: draft.write_text(_parsed(content)))
    return {name: Module(**fields) for name, fields in json.loads(file.read_bytes()).items()}


@cache
def _parsed(content: str) -> str:
    """`content` only keys the memo, which serves a process that opens several workspaces."""
    return json.dumps({_name(source): asdict(_read(source)) for source in PACKAGE.rglob("*.py")})


@cache
def package_fingerprint() -> str:
    """Of every byte, comments too."""
    return fingerprint(PACKAGE)


def _name(source: Path) -> str:
    return ".".join(source.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


def _read(source: Path) -> Module:
    nodes: list[ast.AST] = []
    outline = _outline(ast.parse(source.read_bytes()), nodes)
    attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute) and _is_context(node.value)}
    return Module(
        fingerprint(outline, _data_files(source.parent) if source.name == "__init__.py" else {}),
        sorted(set(_imports(nodes))),
        [module for module, attribute in ON_REQUEST.items() if attribute in attributes],
    )


def _outline(tree: object, nodes: list[ast.AST]) -> str:
    """As `ast.dump`, but without what never runs. Each node of the rest is added to `nodes`."""
    if isinstance(tree, list):
        return f"[{','.join([_outline(part, nodes) for part in tree if not _never_runs(part)])}]"
    if not isinstance(tree, ast.AST):
        return repr(tree)
    nodes.append(tree)
    return f"{type(tree).__name__}({','.join([_outline(getattr(tree, name, None), nodes) for name in tree._fields])})"


def _never_runs(node: object) -> bool:
    """A docstring, or imports for the type checker."""
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Constant)
    return isinstance(node, ast.If) and isinstance(node.test, ast.Name) and node.test.id == "TYPE_CHECKING"


def _is_context(node: ast.expr) -> bool:
    name = node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")
    return name.endswith("context")


def _imports(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


def _data_files(package: Path) -> dict[str, Path]:
    """A wheel also holds the dbt project, which has a fingerprint of its own."""
    entries = (entry for entry in package.iterdir() if entry.suffix != ".py" and not (entry / "__init__.py").exists())
    files = (file for entry in entries if not entry.name.startswith((".", "__", "dbt_")) for file in files_in(entry))
    return {file.relative_to(package).as_posix(): file for file in files}
