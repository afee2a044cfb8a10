import pytest

from clin_assets.studies.catalog import open_workspace


def write_n2c2(folder, numbers):
    folder.mkdir(parents=True)
    for number in numbers:
        met = {True: "met", False: "not met"}
        tags = f'<HBA1C met="{met[number % 2 == 0]}"/><ENGLISH met="{met[number % 3 > 0]}"/>'
        text = f"Record date: 2090-01-05\nHbA1c {5 if number % 2 else 8}%."
        (folder / f"{number}.xml").write_text(
            f"<PatientMatching><TEXT>{text}</TEXT><TAGS>{tags}</TAGS></PatientMatching>"
        )


@pytest.mark.parametrize("protocol", ["default", "paper"])
def test_n2c2_keeps_its_official_split_and_not_met_is_a_negative(tmp_path, cli, protocol):
    write_n2c2(tmp_path / "n2c2" / "train", range(100, 120))
    write_n2c2(tmp_path / "n2c2" / "n2c2-t1_gold_standard_test_data" / "test", range(200, 208))
    (tmp_path / "clin.toml").write_text(f'[matching]\nn2c2 = "n2c2"\nprotocol = "{protocol}"')
    cli("run", "matching_splits", "-w", tmp_path)
    workspace = open_workspace(tmp_path)
    pairs, patients = workspace.read("matching_pairs"), workspace.read("matching_splits").groupby("split")["patient_id"]
    assert pairs["positive"].tolist() == (pairs["label"] == "eligible").tolist()
    assert 0 < pairs["positive"].mean() < 1
    assert patients.nunique().to_dict() == {"test": 8, "train": 16, "validation": 4}
    assert patients.min()["test"] == "200"
