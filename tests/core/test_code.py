import pytest

from clin_assets.core import code

TFIDF, STUDY = "clin_assets.studies.extraction.baselines", "clin_assets.studies.extraction.study"


@pytest.fixture
def fingerprints(tmp_path, monkeypatch):
    """Of a small package's `method` module, before and after one of its files gains some text."""
    package = tmp_path / "clin_assets"
    (package / "lists").mkdir(parents=True)
    files = {"__init__": "", "method": "def fit():\n    from clin_assets import used\n", "used": "A = 1\n", "other": ""}
    for name, text in files.items():
        (package / f"{name}.py").write_text(text)
    (package / "lists" / "cues.txt").write_text("no\n")
    monkeypatch.setattr(code, "PACKAGE", package)
    monkeypatch.setattr(code, "package_fingerprint", code.package_fingerprint.__wrapped__)
    monkeypatch.setattr(code, "_modules", code._modules.__wrapped__)

    def around(file, added):
        before = code.code_fingerprint(tmp_path, "clin_assets.method")
        (package / file).write_text((package / file).read_text() + added)
        return before, code.code_fingerprint(tmp_path, "clin_assets.method")

    return around


@pytest.mark.parametrize(
    ("file", "added", "counts"),
    [
        ("used.py", '\n# A comment.\n"""A docstring."""\n', False),
        ("other.py", "B = 2\n", False),
        ("used.py", "B = 2\n", True),
        ("lists/cues.txt", "not\n", True),
    ],
)
def test_only_what_can_run_or_be_read_counts(fingerprints, file, added, counts):
    before, after = fingerprints(file, added)
    assert (before != after) == counts


def test_a_method_depends_on_the_models_that_it_asks_for_and_a_score_on_the_bootstrap(finished_workspace):
    def reaches(root, module):
        return f"clin_assets.{module}" in code.reached(finished_workspace / ".clin" / "cache", root)

    assert not reaches(TFIDF, "ml.llm") and not reaches(TFIDF, "ml.embedder")
    assert reaches("clin_assets.studies.matching.baselines", "ml.embedder")
    assert reaches("clin_assets.studies.jargon.prompting", "ml.server")
    assert reaches(STUDY, "core.statistics")
