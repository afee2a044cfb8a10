"""HTML as the lines that a browser would show."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from clin_assets.core import limits
from clin_assets.core.errors import UserError
from clin_assets.sources.text.layout import TOO_DEEP, table_row, tidy


def _names(tags: str) -> frozenset[str]:
    return frozenset(tags.split())


_BLOCKS = _names(
    "address article aside blockquote body caption center dd details div dl dt fieldset figcaption figure footer form "
    "h1 h2 h3 h4 h5 h6 header hr html item legend li list main nav ol p paragraph pre section summary table tbody td "
    "tfoot th thead title tr ul"
)
_UNSEEN = _names("del noscript s script strike style template xml")
"""What is not shown, or is struck out."""
_INLINE = _names(
    "a abbr b big br cite code col colgroup content em font i img input ins label link mark meta nobr small span "
    "strong sub sup tt u wbr"
)
_SIGNS = _names("br div h1 h2 h3 h4 h5 h6 hr html li ol p td tr ul")
"""Tags that nobody types as a blank to fill in, as they might `<address>`."""
_KNOWN = _BLOCKS | _UNSEEN | _INLINE

_TAG = re.compile(
    r"""<(?: (?P<slash>/?) (?P<name>(?P<common>p|div|span|t[dhr]|table|li|[ou]l|hr|input)\b(?![:-]) | [a-z][\w:-]*+)
    (?: \s*+ (?: [\w:.-]++ \s*+=\s*+ (?:"[^"]*+"|'[^']*+'|[^\s<>"']++) | (?(common)[\w-]++|(?!)) ) )*+  # Attributes
    \s*+/?> )?""",
    re.I | re.X,
)
"""A well-formed tag, or else any `<`. In "follow up in <a week if flow >300" it is the second."""
_HIDDEN = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden|line-through", re.I)
_SPACES = re.compile(r"[ \t\r\n]+")


def is_html(text: str) -> bool:
    """Whether tags lay out or style the text. A lone `<b>` or `</script>` is just what somebody typed."""
    tags = {(slash, name.lower()) for slash, name, _ in _TAG.findall(text)}
    paired = {name for slash, name in tags if slash and ("", name) in tags}
    return bool(paired & (_KNOWN - {"script"})) or any(name in _SIGNS for _, name in tags)


def html_text(markup: str) -> str:
    from lxml import etree

    closed = {name.lower() for slash, name, _ in _TAG.findall(markup) if slash}

    def kept(found: re.Match[str]) -> str:
        """The parser would take a typed `<NAME>` for a tag, and lose all that follows an unclosed `<script>`."""
        if not found["name"]:
            declares = markup.startswith(("<!", "<?"), found.start())
            unclosed = markup.startswith("<!--", found.start()) and found.start() > last_comment_end
            return "<" if declares and not unclosed else "&lt;"
        name = found["name"].lower()
        if name in ("html", "body"):
            # The parser drops what follows the end of a page, and a note may be several pages joined.
            return f"<{found['slash']}div>"
        if name == "head":
            return f"<{found['slash']}template>" if name in closed else ""
        is_tag = name in closed or name in _KNOWN - _UNSEEN - {"title"} or ":" in name or '="' in found[0]
        return found[0] if is_tag and (name in closed or name not in _UNSEEN) else f"&lt;{found[0][1:]}"

    last_comment_end = markup.rfind("-->")
    parser = etree.HTMLParser(target=_Lines(), encoding="utf-8", huge_tree=True)
    return tidy(etree.fromstring(f"<body>{_TAG.sub(kept, markup)}".encode(errors="replace"), parser))


@dataclass
class _Element:
    tag: str = ""
    unseen: bool = False
    flows: bool = False
    """Whether a line break in the source is only a space. Outside any block it is the note's own."""
    verbatim: bool = False
    items: int = 0


class _Lines:
    """The parser's target, which is told of each tag and each piece of text."""

    def __init__(self) -> None:
        self.open = [_Element()]
        self.outputs: list[list[str]] = [[]]
        """The pieces of the page, and of each cell that is open."""
        self.rows: list[list[str]] = []
        self.bullet = ""

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if len(self.open) > limits.NESTING:
            raise UserError(TOO_DEEP)
        parent, style = self.open[-1], attributes.get("style", "")
        element = replace(parent, tag=tag, items=0)
        element.unseen |= tag in _UNSEEN or "hidden" in attributes or bool(_HIDDEN.search(style))
        element.verbatim |= tag == "pre" or bool(re.search(r"white-space\s*:\s*(?:pre|break)", style))
        element.flows |= tag in _BLOCKS and tag not in ("html", "body")
        self.open.append(element)
        if element.unseen:
            return
        if tag in ("td", "th") and self.rows:
            self.outputs.append([])
        elif tag in _BLOCKS:
            self._end_line()
        if tag == "tr":
            self.rows.append([])
        elif tag == "li":
            parent.items += 1
            indent = "  " * (sum(each.tag in ("ol", "ul") for each in self.open) - 1)
            self.bullet = indent + (f"{parent.items}. " if parent.tag == "ol" else "- ")
        elif tag == "br":
            self.outputs[-1].append("\n")
        elif tag == "input" and attributes.get("type") in ("checkbox", "radio"):
            self.data("[x] " if "checked" in attributes else "[ ] ")
        elif tag == "input" and attributes.get("type", "text") == "text":
            self.data(attributes.get("value", ""))
        elif tag == "sup" and "".join(self.outputs[-1][-1:]).endswith("10"):
            self.data("^")

    def end(self, tag: str) -> None:
        if self.open.pop().unseen:
            return
        if tag in ("td", "th") and self.rows:
            self.rows[-1].append("".join(self.outputs.pop()))
        elif tag == "tr":
            self.outputs[-1].append(table_row(self.rows.pop()))
        if tag in _BLOCKS:
            self._end_line()

    def data(self, text: str) -> None:
        element, output = self.open[-1], self.outputs[-1]
        if element.unseen:
            return
        last = output[-1][-1:] if output else "\n"
        if element.flows and not element.verbatim:
            text = _SPACES.sub(" ", text).lstrip(" " if last in "\n " else "")
        elif last == "\n" and not element.verbatim:
            text = text.lstrip(" \t").removeprefix("\r").removeprefix("\n")
        if text:
            output.append(self.bullet + text)
            self.bullet = ""

    def _end_line(self) -> None:
        if (output := self.outputs[-1]) and not output[-1].endswith("\n"):
            output.append("\n")

    def close(self) -> str:
        return "".join(piece for output in self.outputs for piece in output)
