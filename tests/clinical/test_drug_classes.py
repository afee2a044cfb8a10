import pytest

from clin_assets.clinical.drug_classes import DrugClasses
from clin_assets.clinical.wordlists import BUILT_IN
from clin_assets.clinical.words import tokenize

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
    assert [name for _, _, name in CLASSES.find(tokenize(text).written)] == names


def test_the_lists_agree_on_their_names(vocabulary):
    assert BUILT_IN.words("drug_class_names").keys() <= CLASSES.names
    assert [name for name in CLASSES.ingredients if vocabulary.drugs.ingredients(name) != (name,)] == []
