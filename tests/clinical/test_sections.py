from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clin_assets.clinical.sections import find_sections
from clin_assets.clinical.sentences import find_sentences
from clin_assets.clinical.wordlists import BUILT_IN

PIECES = ["PMH:", "Plan", "\n", "\n\n", " ", ".", ",", "1.", "no", "Gout", "___", ":", "İ", "\r\n", "?", "#"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)


@pytest.mark.parametrize(
    "text",
    [
        "PMH: gout",
        "past medical history: gout",
        "Seen today.\nPAST MEDICAL HISTORY\n\ngout",
        "CHIEF COMPLAINT:, Pain.,PAST MEDICAL HISTORY: , gout",
        "## Past Medical History\r\ngout",
        "**Past  Medical History**: gout",
    ],
)
def test_a_heading_is_found_however_it_is_written(text):
    last = find_sections(text, BUILT_IN)[-1]
    assert (last.name, text[last.body : last.end].strip(" ,\r\n")) == ("past_medical_history", "gout")


@pytest.mark.parametrize("text", ["She has gout.", "We agreed on the\nplan\n", "# PE: on heparin", ""])
def test_text_without_headings_is_one_section(text):
    assert find_sections(text, BUILT_IN) == [("none", 0, len(text), 0, "")]


@given(TEXTS)
def test_sections_cover_the_text_without_overlap(text):
    sections = find_sections(text, BUILT_IN)
    assert (sections[0].start, sections[-1].end) == (0, len(text))
    assert all(one.end == after.start for one, after in pairwise(sections))


@given(TEXTS)
def test_sentences_hold_every_sign_once(text):
    assert "".join("".join(text[start:end] for start, end in find_sentences(text, BUILT_IN)).split()) == "".join(
        text.split()
    )


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Lee gave 2.5 mg p.o. daily for E. coli.", "It worked."],
        ["1. Aspirin 81 mg PO DAILY\n", "2. Senna 8.6 mg PO BID"],
        ["She was admitted to the ward with a three-day history of severe \nCrohn disease.", "She did well."],
        ["Gout\n", "Asthma"],
        ["Anemia.,", "2.  Gout.,", "PLAN:"],
    ],
)
def test_sentences_end_at_stops_and_list_items_but_not_at_wraps(sentences):
    text = " ".join(sentences)
    assert [text[start:end] for start, end in find_sentences(text, BUILT_IN)] == [
        sentence.strip() for sentence in sentences
    ]
