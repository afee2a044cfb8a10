import pytest

from clin_assets.clinical.drug_classes import DrugClasses
from clin_assets.clinical.wordlists import BUILT_IN, open_lists
from clin_assets.clinical.words import split_words, split_written
from clin_assets.core.errors import UserError

CLASSES = DrugClasses(BUILT_IN)


@pytest.mark.parametrize(
    ("ingredient", "usual"),
    [
        ("bisoprolol", "beta blocker"),
        ("amlodipine", "calcium channel blocker"),
        ("prednisone", "corticosteroid"),
        ("aspirin", "antiplatelet"),
        ("insulin", "insulin"),
        ("insulin glargine", "insulin"),
        ("aripiprazole", "atypical antipsychotic"),
        ("pembrolizumab", "PD-1 inhibitor"),
        ("bexagliflozin", "SGLT2 inhibitor"),
        ("orelabrutinib", "BTK inhibitor"),
        ("zanidatamab", "monoclonal antibody"),
        ("quercetin", None),
    ],
)
def test_an_ingredient_has_the_class_that_a_clinician_would_name(ingredient, usual):
    assert CLASSES.usual(ingredient) == usual


def test_classes_run_from_narrow_to_wide():
    assert CLASSES.of("nifedipine") == ("dihydropyridine", "calcium channel blocker", "antihypertensive")
    assert CLASSES.of("taxane") == ("taxane", "microtubule inhibitor", "chemotherapy", "antineoplastic")
    assert {"checkpoint inhibitor", "monoclonal antibody", "biologic"} <= set(CLASSES.of("nivolumab"))
    assert "systemic corticosteroid" not in CLASSES.of("fluticasone")


def test_what_an_antibody_does_comes_before_its_being_one():
    classes = CLASSES.of("pembrolizumab")
    assert classes.index("checkpoint inhibitor") < classes.index("monoclonal antibody")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("beta-blockers or ACEi/ARB", ["beta blocker", "ACE inhibitor", "angiotensin receptor blocker"]),
        ("SGLT-2 inhibitors and nsaids", ["SGLT2 inhibitor", "NSAID"]),
        ("prior anti-PD-1 or platinum-based chemotherapy", ["PD-1 inhibitor", "platinum agent"]),
        ("on ART", ["antiretroviral"]),
        ("art therapy", []),
    ],
)
def test_a_class_is_found_by_its_everyday_names(text, names):
    assert [name for _, _, name in CLASSES.find(split_written(text), split_words(text))] == names


def test_the_lists_agree_on_their_names(vocabulary):
    assert [name for name in CLASSES.ingredients if vocabulary.drugs.ingredients(name) != (name,)] == []


@pytest.mark.parametrize(
    ("name", "line", "cause"),
    [("drug_classes", "factor XI inhibitor milvexian", "no colon"), ("drug_class_names", "statn: HMG", "'statn'")],
)
def test_a_slip_in_a_list_is_named(tmp_path, name, line, cause):
    BUILT_IN.save(tmp_path)
    with (tmp_path / f"{name}.txt").open("a") as file:
        file.write(f"{line}\n")
    with pytest.raises(UserError, match=cause):
        DrugClasses(open_lists(tmp_path))
