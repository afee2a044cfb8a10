import re

import pandas as pd
import pytest

from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.clinical.wordlists import BUILT_IN
from clin_assets.studies.data import Data
from clin_assets.studies.jargon.glossary import BUILT_IN_SOURCE, with_definitions
from clin_assets.studies.jargon.glossary.own import defining_part
from clin_assets.studies.jargon.standing import with_standing
from clin_assets.studies.jargon.terms import Term, placed, term_rows

ENTRIES = """term,definition,source
hypertension,Pressure that is too high.,First
Hypertension,A later entry.,Second
furosemide,A water pill.,
kidney stones,Hard lumps.,First
ALL,A leukemia.,First
PE,A chemotherapy.,First
budesonide,A drug being studied in a rare disease. It is a steroid.,First
asthma,Lungs bring in air. We need it. It goes in. It goes out. Most of us never notice.,First
zorbitis,Zorbs are small. We have many. They move. They sleep. They can itch.,First
"""
KINDS = ("conditions", "procedures", "tests", "drugs")
MEANINGS = [entry for kind in KINDS for entry in BUILT_IN.entries(f"glossary_{kind}")]


@pytest.fixture(scope="module")
def vocabulary(plain_context):
    return Vocabulary.load(plain_context.settings, plain_context.cache)


def definer(vocabulary, *files):
    def define(term):
        rows = with_definitions(term_rows([("a", [Term("1", term)])]), files, vocabulary)
        return rows[["definition", "source"]].fillna("").iloc[0]

    return define


@pytest.fixture(scope="module")
def built_in(vocabulary):
    return lambda term: definer(vocabulary)(term)["definition"]


@pytest.fixture(scope="module")
def own(vocabulary, tmp_path_factory):
    file = tmp_path_factory.mktemp("glossary") / "words.csv"
    file.write_text(ENTRIES)
    return lambda term: tuple(definer(vocabulary, file)(term))


@pytest.mark.parametrize(
    "names",
    [
        ("myocardial infarction", "heart attacks", "NSTEMI", "acute MI"),
        ("kidney stone", "nephrolithiasis", "calculus of the left kidney"),
        ("warfarin", "Coumadin", "apixaban", "anticoagulation"),
        ("CT", "computed tomography", "chest CT scan"),
        ("pacemaker", "insertion of a permanent pacemaker"),
        ("gastroenteritis", "stomach flu"),
    ],
)
def test_synonyms_brands_and_abbreviations_share_one_meaning(built_in, names):
    (meaning,) = set(map(built_in, names))
    assert meaning


@pytest.mark.parametrize(
    ("term", "said"),
    [
        ("ductal carcinoma in situ of left breast", "only inside the milk ducts"),
        ("bilateral lower extremity cellulitis", "infection of the skin"),
        ("mandibular atrophy", "“Mandibular” refers to the lower jaw."),
        ("nephropexy", "fix the kidney in place"),
        ("total colectomy", "remove all of the large bowel"),
        ("partial hepatectomy", "remove part of the liver"),
        ("enlarged uterus", "grown larger"),
        ("Hyzaar", "It also has losartan"),
        ("beta-blocker therapy", "slows the heart"),
        ("pulmonary hypertension", "lungs"),
        ("malignant meningioma", "Cancer is"),
        ("diabetes insipidus", "nothing to do with sugar"),
        ("carpal tunnel surgery", "An operation"),
    ],
)
def test_a_phrase_is_explained_from_its_parts_where_that_stays_true(built_in, term, said):
    assert said in built_in(term)


@pytest.mark.parametrize(
    "term", ["left atrial hypertension", "skull depression", "pseudo-stroke", "pleasant lady", "-"]
)
def test_no_meaning_is_better_than_another_terms(built_in, term):
    assert built_in(term) == ""


def test_every_meaning_is_short_and_plain():
    for name, (meaning, *_) in MEANINGS:
        assert re.fullmatch(r"[A-Z][^.]+\.( [A-Z][^.]+\.)?", meaning), name
        assert max(len(sentence.split()) for sentence in meaning.split(". ")) <= 22, name


def test_every_code_of_the_glossary_exists(vocabulary):
    codes = {item for _, items in MEANINGS for item in items if re.fullmatch(r"[A-Z]\d[0-9A-Z]+", item)}
    assert len(codes) > 1000
    assert not sorted(code for code in codes if not vocabulary.title("icd10cm", code))


@pytest.mark.parametrize("term", ["Hypertension", "HTN", "severe chronic hypertension"])
def test_the_users_first_entry_comes_before_the_built_in_one(own, term):
    assert own(term) == ("Pressure that is too high.", "First")


def test_a_brand_finds_its_ingredient_and_the_file_is_the_default_source(own):
    assert own("Lasix") == ("A water pill.", "words.csv")


def test_a_singular_finds_a_plural(own):
    assert own("left kidney stone")[0] == "Hard lumps."


@pytest.mark.parametrize("term", ["pulmonary hypertension", "PE", "gout", "Pulmicort", "asthma"])
def test_the_built_in_entry_stands_in_where_the_users_does_not_define_the_term(own, term):
    assert own(term)[1] == BUILT_IN_SOURCE


def test_an_entry_that_defines_nothing_is_still_better_than_none(own):
    assert own("zorbitis")[1] == "First"


def test_an_abbreviation_is_not_an_everyday_word(own):
    assert own("all") == ("", "")


@pytest.mark.parametrize(
    ("entry", "part"),
    [
        ("A sore joint. It hurts.", "A sore joint. It hurts."),
        ("A sore joint. It is also being studied in mice.", "A sore joint."),
        ("A joint that is sore. It hurts. Rest helps.", "A joint that is sore."),
        ("The toe is a joint. Gout is a kind of arthritis. Rest helps.", "Gout is a kind of arthritis."),
        ("Joints bend. They last. If you have gout, they hurt.", "If you have gout, they hurt."),
        ("Your joint is sore. Rest it. Drink water.", "Your joint is sore. Rest it. Drink water."),
        ("Joints bend. They last. We have many. Most are small. Some hurt.", None),
    ],
)
def test_the_sentence_that_defines_is_chosen(entry, part):
    assert defining_part("gout", entry) == part


def test_another_methods_terms_get_their_standing_from_the_note(vocabulary):
    text = "Has CKD. No fever. Mother had gout. Warfarin was stopped."
    terms = [placed(Term("1", term), text) for term in ("CKD", "fever", "gout", "warfarin", "asthma")]
    data = Data(("note_id",), pd.DataFrame({"note_id": ["a"], "text": [text]}))
    rows = with_standing(term_rows([("a", terms)]), data, vocabulary)
    assert rows["standing"].fillna("").tolist() == ["current", "absent", "family", "stopped", ""]
    assert rows["in_full"][0] == "chronic kidney disease"
