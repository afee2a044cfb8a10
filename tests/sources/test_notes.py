import gzip
import html
import os
import random

import pandas as pd
import pyarrow as pa
import pytest

import clin_assets
from clin_assets.core.errors import UserError
from clin_assets.core.schemas import NOTES
from clin_assets.sources.inputs import table_input
from clin_assets.sources.notes import stream_notes
from clin_assets.sources.split_notes import join
from clin_assets.sources.trials.patients import stream_patients


def read(source, *names, reader=stream_notes, **options):
    rows = pa.concat_tables(reader(source, **options)).select(names or ["note_id", "text"]).to_pylist()
    return [tuple(row.values()) for row in rows]


SECTIONS = {
    "Allergies:": ["Penicillin", "Ibuprofen"],
    "Family History:": ["Glaucoma", "Breast cancer"],
    "Past Medical History:": ["Hypertension", "Sjögren syndrome", "Gout", "Crohn’s disease", "Asthma & psoriasis"],
    "Medications:": ["Warfarin 5 mg daily", "Metformin 500 mg twice daily", "Lisinopril 10 mg"],
    "Assessment:": ["No pneumonia", "Denies chest pain", "Anemia with Hb <9", "Atrial fibrillation", "Hypothyroidism"],
}


def some_lines(seed):
    chance = random.Random(seed)
    headings = chance.sample(list(SECTIONS), 4)
    return [line for name in headings for line in [name, *chance.sample(SECTIONS[name], 2)]]


def as_rtf(lines):
    escaped = ("".join(each if each.isascii() else f"\\u{ord(each)}?" for each in line) for line in lines)
    return "{\\rtf1\\ansi{\\fonttbl{\\f0 Arial;}}\\f0 " + "\\par\n".join(escaped) + "}"


def test_a_note_gives_the_same_findings_in_every_form(tmp_path, make):
    notes = {f"n{seed}": some_lines(seed) for seed in range(12)}
    rows, resources = [], []
    for name, lines in notes.items():
        text, page = "\n".join(lines), "".join(f"<p>{html.escape(line)}</p>" for line in lines)
        for form, content in {"txt": text, "html": page, "rtf": as_rtf(lines)}.items():
            (tmp_path / f"{name} {form}.{form}").write_text(content)
            rows.append((f"{name} {form} cell", 1, content))
        (tmp_path / f"{name} word.docx").write_bytes(make.word(lines))
        resources.append(make.reference(f"{name} fhir", text))
        for end in ("\r\n", "\r", "\v", "\f", "\u2028", "\\n", "\\r\\n", "_x000D_\n", "<br>"):
            rows.append((f"{name} {end!r}", 1, end.join(lines)))
        rows.append((f"{name} spaces", 1, "".join(("  " if line in SECTIONS else "\n") + line for line in lines)))
        rows += [(f"{name} lines", number, line) for number, line in enumerate(lines, 1)]
        width = 20 + len(text) % 17
        rows += [(f"{name} cut", at // width, text[at : at + width]) for at in range(0, len(text), width)]
    make.ndjson(tmp_path / "notes.ndjson", *resources)
    random.Random(0).shuffle(rows)

    findings = {}
    for source in (tmp_path, pd.DataFrame(rows, columns=["note_id", "line", "text"])):
        result = clin_assets.extract(source)
        assert set(result.counts) == {"done"}
        found = {
            name: set(zip(part["kind"], part["name"], strict=True)) for name, part in result.rows.groupby("note_id")
        }
        findings |= {name: found.get(name, set()) for name in result.status["note_id"]}
    assert len(findings) == 20 * len(notes)
    assert all(findings[f"{name} txt"] for name in notes)
    assert [name for name, found in findings.items() if found != findings[f"{name.split()[0]} txt"]] == []


def test_offsets_count_in_the_text_beside_the_output_and_every_file_has_a_status(tmp_path, make):
    (tmp_path / "page.html").write_text("<p>No cough</p><p>Has <b>gout</b></p>")
    (tmp_path / "plain.txt").write_text("Asthma")
    (tmp_path / "scan.pdf").write_bytes(make.pdf(None))
    (tmp_path / "part.pdf").write_bytes(make.pdf(["Anemia"], None))
    for _ in range(2):
        status = clin_assets.extract(tmp_path, tmp_path / "out.csv").status.set_index("note_id")
    assert status["status"].to_dict() == {"page": "done", "part": "partial", "plain": "done", "scan": "refused"}
    assert "scan.pdf: it is a scan" in status["reason"]["scan"]
    rows = pd.read_csv(tmp_path / "out.csv").merge(pd.read_csv(tmp_path / "out.text.csv"))
    assert [row.text[row.start : row.end] for row in rows.itertuples()] == ["gout", "Anemia"]
    with pytest.raises(UserError, match="may be a note"):
        clin_assets.extract(tmp_path, tmp_path / "page.html")
    clin_assets.extract(tmp_path / "plain.txt", tmp_path / "out.csv")
    assert not (tmp_path / "out.text.csv").exists()


def test_each_file_of_a_folder_is_read_or_named(tmp_path):
    folder, other = tmp_path / "notes", tmp_path / "other"
    files = {
        "a.txt": b"Gout",
        "a.rtf": b"{\\rtf1 Anemia}",
        "__b.TXT.gz": gzip.compress(b"Lupus"),
        "wide.txt": "Asthma today".encode("utf-16-le"),
        ".DS_Store": b"\0",
        ".hidden.txt": b"SECRET",
        "bytes.txt": b"\xef\xbb\xbfSECRET \xe9",
        "cut.docx": b"PK\3\4SECRET",
        "cut.json": b'{"resourceType": "Bundle", "entry": [{"SECRET',
        "fake.pdf": b"SECRET",
        "photo.jpg": b"\xff\xd8",
        "rows.txt": b"Visit|Report\n1|SECRET\n",
    }
    folder.mkdir(), other.mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    (other / "c.txt").write_text("Edema")
    for link, target in {folder / "linked": other, other / "loop": folder, folder / "lost.txt": other / "no"}.items():
        link.symlink_to(target)
    os.mkfifo(folder / "pipe.txt")
    rows = read(folder, "note_id", "text", "problem")
    assert {name: text for name, text, _ in rows if text} == {
        "a": "Gout",
        "a.rtf": "Anemia",
        "__b": "Lupus",
        "wide": "Asthma today",
        "linked/c": "Edema",
    }
    assert [problem.split(":")[0] for *_, problem in rows if problem] == sorted(
        [*list(files)[5:], "lost.txt", "pipe.txt"]
    )
    assert "SECRET" not in str(rows)
    assert ("bytes", None) in read(folder, "patient_id", "text", reader=stream_patients)


def test_a_study_leaves_out_and_names_the_notes_that_it_cannot_read(tmp_path):
    (tmp_path / "notes.csv").write_text("note_id,text\n1,<p>Gout</p>\n2,data:image/png;base64\n3,G\0o\0u\0t\0s\n")
    report = table_input("notes", tmp_path / "notes.csv", NOTES).land(tmp_path / "landed.parquet")
    assert pd.read_parquet(tmp_path / "landed.parquet")["text"].tolist() == ["Gout", "data:image/png;base64"]
    assert report == {"rows": 2, "not_read_whole": 1, "the_first": "3: it holds bytes that are not text"}


@pytest.mark.parametrize(
    "content",
    ["Visit\tReport\n1\tGout\n", "Encounter|Narrative\nE1|Gout\n", "Export\n\nnote_id,text,text\n1,a,b\n"],
)
def test_a_table_in_a_text_file_is_never_taken_for_one_note(tmp_path, content):
    (tmp_path / "rows.txt").write_text(content)
    with pytest.raises(UserError, match="column"):
        read(tmp_path / "rows.txt")


@pytest.mark.parametrize(
    "text", ["Gout, asthma\nB12, folate\n", "Name\tDose\nLasix\t40 mg\n", "Date\tNote\n2020\tMI\n"]
)
def test_a_note_may_begin_with_a_list_unless_columns_are_named(tmp_path, text):
    (tmp_path / "note.txt").write_text(text)
    assert read(tmp_path / "note.txt") == [("note", text)]
    with pytest.raises(UserError, match="no column"):
        read(tmp_path / "note.txt", columns={"text": "Report"})


@pytest.mark.parametrize(
    "names",
    [
        ["note_id", "person_id", "note_date", "note_datetime", "note_text"],
        ["NOTE_ID", "subject_id", "charttime", "storetime", "TEXT"],
        ["ROW_ID", "SUBJECT_ID", "CHARTDATE", "CHARTTIME", "TEXT"],
    ],
)
@pytest.mark.parametrize("reader", [stream_notes, stream_patients])
def test_the_usual_column_names_need_no_mapping(names, reader):
    table = pd.DataFrame([["1", "7", "2021-03-04 10:00", "2021-03-05", "Gout"]], columns=names)
    assert read(table, "patient_id", "date", "text", reader=reader) == [("7", "2021-03-04", "Gout")]


def test_a_patients_date_column_is_not_overlooked():
    table = pd.DataFrame({"MRN": ["7"], "text": "Gout", "birth_date": "1950-01-01", "Seen Dt": "2021-03-04"})
    assert read(table, "date", reader=stream_patients) == [("2021-03-04",)]
    with pytest.raises(UserError, match="Seen Dt, Signed date could each be the date"):
        read(table.assign(**{"Signed date": "2021-03-05"}), reader=stream_patients)


@pytest.mark.parametrize(
    ("parts", "text"),
    [
        (["No cough", "asthma", "", "Gout"], "No cough\nasthma\n\nGout"),
        (["No cough ", "Gout"], "No cough \nGout"),
        (["No cough\n", "Gout"], "No cough\nGout"),
        (["Denies chest ", "pain today"], "Denies chest pain today"),
        (["Has hyperten", "sion. No", " cough"], "Has hypertension. No cough"),
        (["Well. " * 50 + "He has no", "Crohn's"], "Well. " * 50 + "He has no Crohn's"),
        (["{\\rtf1 No cough\\pa", "r Gout}"], "{\\rtf1 No cough\\par Gout}"),
        (["{\\rtf1 No cough\\par", "Gout}"], "{\\rtf1 No cough\\par\nGout}"),
        (["<p>No cough</", "p>Gout"], "<p>No cough</p>Gout"),
    ],
)
def test_rows_are_joined_as_they_were_parted(parts, text):
    assert join(parts) == text


def test_split_rows_go_by_number_and_a_missing_or_double_one_is_named():
    rows = [("a", "7", number, f"Line {'x' * number}.") for number in (10, 2, 1, 2)] + [("b", "7", 1, "Gout")]
    table = pd.DataFrame(rows, columns=["NOTE_ID", "PAT_ID", "LINE", "NOTE_TEXT"])
    joined = [("Line x.\nLine xx.\nLine xxxxxxxxxx.", "its line 3 is missing"), ("Gout", None)]
    assert read(table, "text", "problem") == read(table, "text", "problem", reader=stream_patients) == joined
    with pytest.raises(UserError, match="two texts for line 1"):
        read(table.drop(columns="NOTE_ID"), reader=stream_patients)
    with pytest.raises(UserError, match="different patients"):
        read(table.assign(PAT_ID=list("12324")))
