import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clin_assets.studies.jargon.lists import read_list, write_list
from clin_assets.studies.jargon.terms import Term

NESTED = [("1", "anemia"), ("1.1", "ferritin"), ("2", "gout")]


def read(answer):
    return [(term.rank, term.term) for term in read_list(answer)]


@pytest.mark.parametrize(
    "answer",
    [
        "1. anemia\n1.1 ferritin\n2. gout",
        "1 anemia\n1.1. ferritin\n2 gout",
        "1) anemia\n  1.1) ferritin\n2) gout",
        "(1) anemia\n   (a) ferritin\n(2) gout",
        "1. anemia\n1a. ferritin\n2. gout",
        "1.anemia\r\n\t- ferritin\r\n2.gout",
        "1. anemia\n- ferritin\n2. gout",
        "1. anemia\n    1. ferritin\n2. gout",
        "- anemia\n  - ferritin\n- gout",
        "• anemia\n    ◦ ferritin\n• gout",
        "1. **anemia**: too few red cells\n   * **ferritin** (a test of iron)\n2. **gout** - a painful joint",
        "**1. anemia**\n  - **1.1** ferritin\n**2. gout**",
        "### 1. anemia\n- Test: ferritin\n- Medications: none\n### 2. gout",
        "Here are the terms:\n\n```\n1. anemia\n1.1 ferritin\n2. gout\n```\nI hope that this helps.",
        "1. anemia, 1.1 ferritin, 2. gout.",
    ],
)
def test_a_list_is_read_however_it_is_written(answer):
    assert read(answer) == NESTED


def test_the_tenth_item_is_not_the_first():
    assert read("1. gout\n1.1 colchicine\n1.10 allopurinol")[1:] == [("1.1", "colchicine"), ("1.10", "allopurinol")]


def test_numbers_within_a_term_stay():
    assert read("1. 5-fluorouracil\n2. type 2 diabetes\n3. 24 hour urine") == [
        ("1", "5-fluorouracil"),
        ("2", "type 2 diabetes"),
        ("3", "24 hour urine"),
    ]
    assert read("- 24 hour urine\n- 0.9% saline") == [("1", "24 hour urine"), ("2", "0.9% saline")]


@pytest.mark.parametrize("answer", ["anemia\ngout", "anemia, gout"])
def test_short_items_need_no_numbers(answer):
    assert read(answer) == [("1", "anemia"), ("2", "gout")]


@pytest.mark.parametrize(
    "answer", ["", "I cannot help with that.", "Sorry, I cannot.", "1.\n2.", "Sure:\nThe patient is doing very well."]
)
def test_prose_is_no_list(answer):
    assert read(answer) == []


@settings(derandomize=True, max_examples=60, database=None)
@given(st.lists(st.lists(st.sampled_from(["gout", "type 2 diabetes", "B12", "x-ray"]), min_size=1, max_size=12)))
def test_a_written_list_reads_back(groups):
    terms = [
        Term(f"{group}.{item}" if item else str(group), term)
        for group, items in enumerate(groups, 1)
        for item, term in enumerate(items)
    ]
    assert read(write_list(terms)) == [(term.rank, term.term) for term in terms]


@settings(derandomize=True, max_examples=200, database=None)
@given(st.text("12.)-*a: \n", max_size=30))
def test_any_answer_gives_well_formed_ranks(answer):
    assert all(term.group >= 1 and term.term for term in read_list(answer))
