import csv
import gzip
import io
import json
import re

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clin_assets.core import limits
from clin_assets.core.errors import UserError
from clin_assets.core.schemas import NOTES, Schema
from clin_assets.sources import tables
from clin_assets.sources.export import write_table
from clin_assets.sources.tables import land_table, read_table
from clin_assets.studies.extraction.schemas import LABELS

ROWS = [("007", 'Café patient – a 2" wound, left.\nSECRET second line; ok'), ("7", "Plain \\ note")]
PUBLISHED = Schema("notes", ("note_id", "text"), published=True)


def as_csv(rows, header=("note_id", "text"), **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows([header, *rows])
    return text.getvalue()


def read(path, schema=NOTES, **options):
    return list(read_table(path, schema, **options)[["note_id", "text"]].itertuples(index=False, name=None))


@pytest.fixture(params=[NOTES, PUBLISHED], ids=["strict", "fast"])
def schema(request, monkeypatch):
    monkeypatch.setattr(tables, "LARGE", 0)
    return request.param


SAVED = {
    "bom.csv": as_csv(ROWS).encode("utf-8-sig"),
    "big_endian.csv": ("\ufeff" + as_csv(ROWS)).encode("utf-16-be"),
    "totals.csv": as_csv([*ROWS, ("Total", "")]).encode(),
    "client.csv": as_csv([("-------", "----"), *ROWS, (), ("(2 rows affected)",)]).encode(),
    "windows.csv": as_csv(ROWS).encode("cp1252"),
    "unicode.txt": as_csv(ROWS, delimiter="\t").encode("utf-16"),
    "semicolons.csv": as_csv(ROWS, delimiter=";").encode(),
    "tabs.tsv": as_csv(ROWS, delimiter="\t").encode(),
    "packed.csv.gz": gzip.compress(as_csv(ROWS).encode()),
    "UPPER.CSV": as_csv([(text, "x", name) for name, text in ROWS], ("TEXT", "Extra", " Note ID ")).encode(),
    "title.csv": ("Export of notes,\n\n" + as_csv(ROWS)).encode(),
    "gaps.csv": as_csv([(), ROWS[0], ("", ""), ("note_id", "text"), ROWS[1], (" ",)]).encode(),
    "repeated.csv": as_csv([*ROWS, ROWS[0]]).encode(),
    "lines.jsonl": "\n\n".join(json.dumps({"Text": text, "note_id": name}) for name, text in ROWS).encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, name):
    (tmp_path / name).write_bytes(SAVED[name])
    assert read(tmp_path / name) == ROWS


def test_a_workbooks_table_is_found_and_its_numbers_are_ids(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"Read me": ["An export"]}).to_excel(book, sheet_name="About", index=False)
        pd.DataFrame([ROWS[0], (7, ROWS[1][1])], columns=["note_id", "text"]).to_excel(book, startrow=2, index=False)
    assert read(tmp_path / "book.xlsx") == ROWS


def test_the_first_quote_may_come_after_many_plain_rows(tmp_path, schema):
    rows = [*((f"n{number}", "plain") for number in range(80_000)), *ROWS]
    (tmp_path / "notes.csv").write_text(as_csv(rows), newline="")
    assert read(tmp_path / "notes.csv", schema) == rows


def test_the_first_windows_character_may_come_late(tmp_path):
    rows = [*((f"n{number}", "plain " * 100) for number in range(4000)), *ROWS]
    (tmp_path / "notes.csv").write_bytes(as_csv(rows).encode("cp1252"))
    assert read(tmp_path / "notes.csv")[-2:] == ROWS


PACKED = gzip.compress(as_csv(ROWS).encode())
BROKEN = {
    "cut.csv.gz": (PACKED[:-12], "cut short or corrupt"),
    "checksum.csv.gz": (PACKED[:-8] + b"\0\0\0\0" + PACKED[-4:], "cut short or corrupt"),
    "quote.csv": (b'note_id,text\n1,fine\n2,"SECRET and then', "row 3 has a quote that is not closed"),
    "ragged.csv": (b"note_id,text\n1,fine\n2,SECRET,more\n3,fine\n", "row 3 has 3 cells"),
    "header.csv": (b"note_id,text\n", "no rows"),
    "empty.csv": (b"", "no rows"),
    "columns.csv": (b"note_id,report\n1,SECRET\n", "no column 'text'. Its columns are: note_id, report.*--column"),
    "headless.csv": (b"1,The SECRET of this patient is long\n", "no row of column names"),
    "short.csv": (b"1001,SECRET note\n1002,Gout\n", "no row of column names"),
    "no_id.csv": (b"note_id,text\n,SECRET\n", "row 2: note_id is empty"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_named_without_its_text_and_replaces_nothing(tmp_path, schema, name):
    content, problem = BROKEN[name]
    (tmp_path / name).write_bytes(content)
    (tmp_path / "landed.parquet").write_text("earlier")
    with pytest.raises(UserError, match=f"{name}: .*{problem}") as refusal:
        land_table(tmp_path / name, schema, None, tmp_path / "landed.parquet")
    assert "SECRET" not in str(refusal.value)
    assert refusal.value.__context__ is None
    assert (tmp_path / "landed.parquet").read_text() == "earlier"


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("stray.csv", 'note_id,text\n1,"never closed\n2,"second"\n', "row 2 has a quote"),
        ("twice.csv", "note_id,text\nA1,one\nA1,two\n", "row 3: note_id 'A1' is also on an earlier row"),
        ("split.csv", "note_id,text,split\n1,a,holdout\n", "'holdout' is not one of: train, validation, test"),
        ("two.csv", "note_id,text,TEXT\n1,a,b\n", "2 columns are named 'text'"),
        ("cut.jsonl", '{"note_id": 1, "text": "a"}\n{"note_id": 2, "te', "row 2 is not a whole JSON object"),
        ("deep.jsonl", "[" * 100_000, "nested more than"),
        ("long.csv", "note_id,text\n1," + "a" * (limits.CELL_CHARACTERS + 1), "row 2 has a cell over the limit"),
        ("text.parquet", "note_id,text\n", "not in the format"),
        ("notes.docx", "a", "name ends in one of"),
    ],
    ids=lambda value: value[:12],
)
def test_an_ambiguous_or_oversized_file_is_refused(tmp_path, name, content, problem):
    (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=problem):
        read(tmp_path / name)


def test_an_archive_that_unpacks_too_far_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION", 1000)
    (tmp_path / "bomb.csv.gz").write_bytes(gzip.compress(b"note_id,text\n" + b"\n" * 5_000_000))
    with pytest.raises(UserError, match="unpacks to over"):
        read(tmp_path / "bomb.csv.gz")


def test_columns_can_be_mapped():
    table = pd.DataFrame({"id": [1.0, 2.0], "Report": ["a", "b"], "text": ["x", "y"]})
    assert read(table, columns={"note_id": "id", "text": "report"}) == [("1", "a"), ("2", "b")]


def test_a_date_is_read_only_where_it_has_one_meaning():
    schema = Schema("visits", ("date",), dates=("date",))
    written = ["2024-02-01 10:30", "25/12/2023", "12/25/2023", "1 Feb 2024"]
    read_back = read_table(pd.DataFrame({"date": written}), schema)["date"].tolist()
    assert read_back == ["2024-02-01", "2023-12-25", "2023-12-25", "2024-02-01"]
    for unclear in ("01/02/2024", "March 2024", "24-03-15"):
        with pytest.raises(UserError, match="YYYY-MM-DD"):
            read_table(pd.DataFrame({"date": [unclear]}), schema)


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
@given(texts=st.lists(st.text("=+-@'\"\t\r\n ,;\\aé\u2028", min_size=1), min_size=1, max_size=5))
def test_any_text_that_is_written_reads_back_the_same(tmp_path_factory, suffix, texts):
    rows = [(f"-{number}", text) for number, text in enumerate(texts)]
    path = tmp_path_factory.getbasetemp() / f"round_trip{suffix}"
    write_table(path, pd.DataFrame(rows, columns=["note_id", "text"]))
    assert read(path) == rows


def test_csv_output_holds_no_formula(tmp_path):
    write_table(tmp_path / "out.csv", pd.DataFrame({"text": ["=SUM(A1)", "@x", " +1"], "score": [-1.5, 0, 1]}))
    assert (tmp_path / "out.csv").read_text().splitlines()[1:] == ["'=SUM(A1),-1.5", "'@x,0.0", "' +1,1.0"]


def test_one_date_that_shows_the_order_settles_its_column():
    table = pd.DataFrame({"date": ["01/02/2024", "25/03/2024"]})
    assert read_table(table, Schema("visits", ("date",), dates=("date",)))["date"][0] == "2024-02-01"


def test_rs_na_is_an_empty_cell_only_in_an_optional_column():
    table = read_table(pd.DataFrame({"note_id": ["NA"], "text": ["NA"], "patient_id": ["NA"], "split": ["NA"]}), NOTES)
    assert table.iloc[0].dropna().to_dict() == {"note_id": "NA", "text": "NA"}


def test_a_spreadsheets_numbers_are_read_plainly():
    table = pd.DataFrame({"age": ["61,5", "5.4E+01", "1.10", "1,000"]})
    assert read_table(table, Schema("ages", ("age",), numbers=("age",)))["age"].tolist() == [
        "61.5",
        "54",
        "1.10",
        "1,000",
    ]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["6/20/68", "1/2/24"], ["1968-06-20", "2024-01-02"]),
        (["20-JUN-68", "2 Jan 24"], ["1968-06-20", "2024-01-02"]),
        (["03-15-24", "01-02-24"], ["2024-03-15", "2024-01-02"]),
        (["15-03-98", "15-03-24"], ["1998-03-15", "2024-03-15"]),
    ],
)
def test_a_two_digit_year_is_never_in_the_future(written, meant):
    assert (
        read_table(pd.DataFrame({"date": written}), Schema("visits", ("date",), dates=("date",)))["date"].tolist()
        == meant
    )


def test_a_tab_separated_file_may_hold_bare_quotes(tmp_path):
    (tmp_path / "notes.tsv").write_text('note_id\ttext\n1\t"Fine" she says\n2\t"Drugs:\n1.\tAspirin"\n3\t2" cut\n')
    assert read(tmp_path / "notes.tsv") == [("1", '"Fine" she says'), ("2", "Drugs:\n1.\tAspirin"), ("3", '2" cut')]


@pytest.mark.parametrize("delimiter", ",\t")
def test_rows_do_not_vanish_between_two_stray_quotes(tmp_path, delimiter):
    (tmp_path / "notes.csv").write_text('note_id,text\n1,"Fine\n2,Gout\n3,Cut of 2"\n'.replace(",", delimiter))
    with pytest.raises(UserError, match="row 2 has a quote that runs over"):
        read(tmp_path / "notes.csv")


def workbook(path, **sheets):
    with pd.ExcelWriter(path) as book:
        for name, rows in sheets.items():
            pd.DataFrame(rows).to_excel(book, sheet_name=name, index=False, header=False)
    return path


def test_a_later_header_takes_over_from_the_first(tmp_path):
    rows = [("note_id", "text"), ROWS[0], ("Text", "ward", "note_id"), (ROWS[1][1], "3B", ROWS[1][0])]
    (tmp_path / "notes.csv").write_text(as_csv(rows[1:]), newline="")
    assert read(tmp_path / "notes.csv") == read(workbook(tmp_path / "notes.xlsx", notes=rows)) == ROWS


def test_a_sheet_that_goes_on_without_a_header_is_not_ignored(tmp_path):
    with pytest.raises(UserError, match="the sheet more seems to continue notes"):
        read(workbook(tmp_path / "notes.xlsx", notes=[("note_id", "text"), ROWS[0]], more=ROWS[1:]))


def test_a_far_stray_cell_is_refused_before_the_sheet_is_loaded(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1000000"] = "note_id", "x"
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(UserError, match="row 1,000,000 and column XFD"):
        read(tmp_path / "far.xlsx")


def test_each_label_whose_code_cannot_be_one_of_its_system_is_named():
    codes = ["icd10cm e11.9", "icd10cm J45,I10", "icd9cm 08.45", "icd9 V4581", "icd10 2724", "icd9cm E849.7"]
    labels = pd.DataFrame([code.split() for code in codes], columns=["system", "code"]).assign(note_id="1", kind="dx")
    with pytest.raises(UserError) as refusal:
        read_table(labels, LABELS)
    assert re.findall(r"'(.+)' is not", str(refusal.value)) == ["J45,I10", "08.45", "2724"]


def test_an_unclear_date_of_a_note_stays_as_it_was_written():
    table = pd.DataFrame({"note_id": ["1", "2"], "text": "Gout", "date": ["01/02/2024", "3 May 2024"]})
    assert read_table(table, NOTES)["date"].tolist() == ["01/02/2024", "2024-05-03"]
