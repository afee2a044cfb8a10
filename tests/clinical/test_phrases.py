import pytest

from clin_assets.clinical.reading import read


@pytest.fixture
def phrases(vocabulary):
    return lambda text: {it.text: it for it in read(text, vocabulary).phrases}


def test_a_mention_grows_to_the_notes_own_wording_and_keeps_its_concept(phrases):
    found = phrases("She has worrying fulminant cellulitis.")
    whole, inner = found["worrying fulminant cellulitis"], found["cellulitis"]
    assert (whole.whole, inner.whole) == (True, False)
    assert whole.concept == inner.concept != ""


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("lipid panel", "test"),
        ("ureteroplasty", "procedure"),
        ("kidney stone removal", "procedure"),
        ("statin", "drug"),
    ],
)
def test_a_phrase_with_no_code_is_known_by_its_head(phrases, text, kind):
    assert phrases(f"He had a {text} today.")[text].kind == kind


def test_a_phrase_does_not_start_inside_another_name(phrases):
    assert [text for text, phrase in phrases("E. coli bacteremia.").items() if phrase.whole] == ["E. coli bacteremia"]


def test_a_phrase_carries_what_the_note_says_of_it(phrases):
    found = phrases("No biopsy. Ureteroplasty in 2010.")
    assert (found["biopsy"].assertion, found["Ureteroplasty"].time) == ("absent", "past")


def test_a_long_run_of_one_word_gives_no_long_phrase(phrases):
    assert max(len(text.split()) for text in phrases("anemia " * 500)) <= 7


def test_a_class_of_drugs_is_avoided_or_stopped_as_a_drug_is(phrases):
    assert phrases("He can't use NSAIDs.")["NSAIDs"].assertion == "absent"
    assert phrases("Diuretics were held.")["Diuretics"].time == "past"
    assert phrases("He takes a statin.")["statin"].assertion == "present"
