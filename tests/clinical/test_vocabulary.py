import shutil
import subprocess
import sys

import pandas as pd
import pytest

from clin_assets.clinical.codes import display_code, normalize_code
from clin_assets.clinical.reading import Reading
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.core.errors import UserError
from clin_assets.core.settings import Settings

FILES = {
    "diagnoses.csv": """icd_code,icd_version,long_title
4019,9,Unspecified essential hypertension
0010,9,Cholera due to vibrio cholerae
V140,9,Personal history of allergy to penicillin
R51,10,Headache
R51,10,Sore noggin
""",
    "procedures.csv": """icd_code,icd_version,long_title
5551,9,Nephroureterectomy
0TT10ZZ,10,"Resection of Left Kidney, Open Approach"
0TT14ZZ,10,"Resection of Left Kidney, Percutaneous Endoscopic Approach"
BW03ZZZ,10,Plain Radiography of Chest
""",
    "Products.txt": "ApplNo\tDrugName\tActiveIngredient\n1\tZORBITREX\tQUELLAMIDE HYDROCHLORIDE; ASPIRIN\n",
    "drugbank.csv": "DrugBank ID,Common name,Synonyms\nDB1,Zelvatinib,Zelvatinibum | ZLV-20\nDB2,Black olive,\n",
    "short.tsv": "abbreviation\tsense\tfrequency\nzgt\tgout\t1\nxq\tasthma\t0.6\nxq\tacne\t0.4\nhtn\thypotension\t1\n",
}


@pytest.fixture(scope="module")
def own(tmp_path_factory, vocabulary_cache):
    folder = tmp_path_factory.mktemp("dictionaries")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    tables = {
        "diagnoses": ["diagnoses.csv"],
        "procedures": ["procedures.csv"],
        "drugs": ["Products.txt", "drugbank.csv"],
        "abbreviations": ["short.tsv"],
    }
    return Vocabulary.load(Settings.parse({"vocabulary": tables}, root=folder), vocabulary_cache)


def found(vocabulary, text, **systems):
    return [mention.code or mention.name for mention in Reading(text, vocabulary, systems).mentions]


def test_a_code_is_one_code_however_it_is_written_and_keeps_its_zeros():
    assert {normalize_code(code) for code in ("E11.9", "e119", "E119 ")} == {"E119"}
    assert normalize_code("01882") != normalize_code("1882")
    assert [display_code(system, "0019") for system in ("icd9cm", "icd9pcs")] == ["001.9", "00.19"]
    assert [display_code("icd9cm", "E8889"), display_code("icd10cm", "I10")] == ["E888.9", "I10"]


def test_titles_and_codes_are_looked_up_within_a_system(own):
    assert own.title("icd9cm", "V14.0") == "Personal history of allergy to penicillin"
    assert own.title("icd10cm", "V140").startswith("Pedal cycle driver")
    assert own.title("icd10pcs", "0tt1") == "Resection of Left Kidney"
    assert own.title("icd10cm", "I109") is None
    assert own.code("icd10cm", "essential  (PRIMARY) hypertension") == "I10"


def test_every_listed_condition_has_a_real_code(vocabulary):
    codes = {
        head.split()[0] for name in ("conditions", "rare_conditions") for head, _ in vocabulary.lists.entries(name)
    }
    assert {code for code in codes if not vocabulary.title("icd10cm", code)} == {"-"}


def test_dictionaries_add_procedures_and_icd9(own, vocabulary):
    text = "HTN. CXR, then laparoscopic left nephrectomy."
    assert found(vocabulary, text) == ["I10", "BW03ZZZ", "0TT14ZZ"]
    assert found(own, text) == ["I10", "BW03ZZZ", "0TT14ZZ"]
    assert found(own, "Left nephrectomy") == ["0TT1"]
    assert found(own, "HTN. Nephroureterectomy.", diagnosis="icd9cm", procedure="icd9pcs") == ["4019", "5551"]


def test_a_workspaces_edition_decides_how_fine_codes_are(own, vocabulary):
    assert (found(vocabulary, "headache"), found(own, "headache")) == (["R519"], ["R51"])


def test_a_second_row_for_a_code_is_a_synonym(own):
    assert (found(own, "a sore noggin"), own.title("icd10cm", "R51")) == (["R51"], "Headache")


def test_dictionaries_add_drugs_but_no_foods(own):
    assert found(own, "Zorbitrex and zelvatinibum, and a black olive") == ["aspirin", "quellamide", "zelvatinib"]


def test_only_an_abbreviation_with_one_main_sense_is_added(own):
    assert own.abbreviations.expand("zgt, XQ and HTN") == "gout, XQ and hypertension"


@pytest.mark.parametrize(
    ("name", "ingredients"),
    [
        ("HYDROmorphone (Dilaudid)", ("hydromorphone",)),
        ("*NF* Ertapenem  Sodium ", ("ertapenem",)),
        ("Metoprolol Succinate XL", ("metoprolol",)),
        ("Potassium Chloride (Powder)", ("potassium chloride",)),
        ("Amoxicillin-Clavulanic Acid", ("amoxicillin", "clavulanate")),
        ("Insulin Glargine", ("insulin glargine",)),
        ("Quuxly Lotion 2%", ("quuxly",)),
        ("", ()),
    ],
)
def test_an_order_is_reduced_to_its_ingredients(vocabulary, name, ingredients):
    assert vocabulary.drugs.ingredients(name) == ingredients


def test_an_ingredient_is_its_own_ingredient(vocabulary):
    drugs = vocabulary.drugs
    assert [name for name in drugs.names if drugs.ingredients(name) != (name,)] == []


def test_a_saved_vocabulary_needs_neither_its_dictionaries_nor_its_folder(own, tmp_path, vocabulary_cache):
    own.with_titles(pd.DataFrame({"system": ["icd9cm"], "code": ["2749"], "name": ["Gout"]})).save(tmp_path)
    opened = Vocabulary.open(tmp_path, vocabulary_cache)
    shutil.rmtree(tmp_path)
    assert found(opened, "gout", diagnosis="icd9cm", procedure="icd9pcs") == ["2749"]


def test_a_dictionary_without_titles_is_refused_by_name(tmp_path):
    (tmp_path / "codes.csv").write_text("code,billable\nI10,1\n")
    with pytest.raises(UserError, match=r"codes\.csv.*title"):
        Vocabulary.load(Settings.parse({"vocabulary": {"diagnoses": ["codes.csv"]}}, root=tmp_path), tmp_path)


def test_compiling_runs_no_code_of_the_data_packages_and_opens_no_socket(tmp_path):
    script = f"""
import sys, pathlib
def refuse(event, arguments):
    assert event not in ("socket.connect", "socket.getaddrinfo"), event
sys.addaudithook(refuse)
from clin_assets.clinical.vocabulary import Settings, Vocabulary
assert Vocabulary.load(Settings(), pathlib.Path({str(tmp_path)!r})).drugs.ingredients("Lasix") == ("furosemide",)
assert not {{"simple_icd_10_cm", "drug_named_entity_recognition"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_saved_vocabulary_reads_by_its_own_word_lists(vocabulary, tmp_path, vocabulary_cache):
    vocabulary.save(tmp_path)
    with (tmp_path / "lists" / "cues.txt").open("a", encoding="utf-8") as cues:
        cues.write("absent onward: nary a\n")
    readers = vocabulary, Vocabulary.open(tmp_path, vocabulary_cache)
    assert [Reading("Nary a cough", one).conditions[0].assertion for one in readers] == ["present", "absent"]
