from dataclasses import replace

import pandas as pd
import pytest

from clin_assets.core.settings import Settings
from clin_assets.studies.jargon.glossary import with_definitions

ENTRIES = """term,definition,source
hypertension,High blood pressure.,First
Hypertension,A later entry.,Second
furosemide,A water pill.,
kidney stones,Hard lumps.,First
ALL,A leukemia.,First
PE,A chemotherapy.,First
"""


@pytest.fixture(scope="module")
def define(plain_context, tmp_path_factory):
    file = tmp_path_factory.mktemp("glossary") / "words.csv"
    file.write_text(ENTRIES)
    context = replace(plain_context, settings=Settings.parse({"vocabulary": {"glossary": [file]}}))
    return lambda term: tuple(with_definitions(pd.DataFrame({"term": [term]}), context).fillna("").iloc[0, 1:])


@pytest.mark.parametrize("term", ["Hypertension", "HTN", "severe chronic hypertension"])
def test_a_term_gets_its_first_definition_and_source(define, term):
    assert define(term) == ("High blood pressure.", "First")


def test_a_brand_finds_its_ingredient_and_the_file_is_the_default_source(define):
    assert define("Lasix") == ("A water pill.", "words.csv")


def test_a_singular_finds_a_plural(define):
    assert define("left kidney stone")[0] == "Hard lumps."


@pytest.mark.parametrize("term", ["pulmonary hypertension", "all", "PE", "gout"])
def test_no_definition_is_better_than_another_terms(define, term):
    assert define(term) == ("", "")


def test_without_a_glossary_the_columns_are_empty(plain_context):
    rows = with_definitions(pd.DataFrame({"term": ["gout"]}), plain_context)
    assert rows[["definition", "source"]].isna().all(axis=None)
