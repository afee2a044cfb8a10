import pytest

from clin_assets.core.errors import UserError
from clin_assets.sources.mimic import mimic_file


def lay_out(root, *files):
    for file in files:
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).touch()


@pytest.mark.parametrize(
    "file", ["physionet.org/files/mimiciv/3.1/hosp/admissions.csv.gz", "hosp/admissions.csv", "admissions.csv.gz"]
)
def test_a_table_is_found_however_the_download_is_kept(tmp_path, file):
    lay_out(tmp_path, file)
    assert mimic_file(tmp_path, "admissions") == tmp_path / file


def test_a_users_own_file_of_the_same_name_is_not_mistaken_for_mimics(tmp_path):
    lay_out(tmp_path, "hosp/patients.csv.gz", "my_study/patients.csv")
    assert mimic_file(tmp_path, "patients").parent.name == "hosp"


def test_two_versions_side_by_side_are_ambiguous(tmp_path):
    lay_out(tmp_path, "2.2/hosp/admissions.csv.gz", "3.1/hosp/admissions.csv.gz")
    with pytest.raises(UserError, match=r"more than once.*2\.2.*3\.1"):
        mimic_file(tmp_path, "admissions")


def test_missing_notes_are_explained(tmp_path):
    with pytest.raises(UserError, match="separate download"):
        mimic_file(tmp_path, "discharge")
