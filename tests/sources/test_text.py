import base64
import re

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from docx.oxml import parse_xml
from hypothesis import given, settings
from hypothesis import strategies as st

from clin_assets.core import limits
from clin_assets.core.errors import UserError
from clin_assets.sources.text.plain import MAY_NEED_CONVERTING, document_text, plain_text
from clin_assets.sources.trials.criteria import criteria_text


def passes_the_quick_test(text):
    return pc.match_substring_regex(pa.scalar(text), MAY_NEED_CONVERTING).as_py()


def encoded(content):
    return base64.encodebytes(content).decode()


CONVERTED = {
    "<P>No cough<P>Anemia": "No cough\nAnemia",
    "No cough<br/>\nAnemia<BR><BR>Gout": "No cough\nAnemia\n\nGout",
    "<div>\n  No\n  <b>edema</b>\n</div>\n<div>Gout</div>": "No edema\nGout",
    "<b>PMH:</b>\nGout\n\n<b>Plan:</b>\nRest": "PMH:\nGout\n\nPlan:\nRest",
    "<b>No</b> <i>edema</i>": "No edema",
    "<pre>No cough\nAnemia</pre>": "No cough\nAnemia",
    '<div style="white-space: pre-wrap">No cough\nAnemia</div>': "No cough\nAnemia",
    "<!DOCTYPE html><html><head><title>Lupus</title></head><body>Gout<!-- MI --></body></html>": "Gout",
    "<html><body><p>Gout</p></body></html><html><body><p>Anemia</p></body></html>": "Gout\nAnemia",
    "<p>Gout <s>lupus</s><span style='display:none'>MI</span><script>stroke</script></p>": "Gout",
    "<p>Back in <a month if K >5 for <NAME></p>": "Back in <a month if K >5 for <NAME>",
    "<p>Gout <script> and <!-- anemia</p><p>Lupus</p>": "Gout <script> and <!-- anemia\nLupus",
    "<p class=MsoNormal>Gout<o:p></o:p></p><p nowrap data-x contenteditable>Anemia</p>": "Gout\nAnemia",
    "<ol><li>Gout<ul><li><p>left toe</p></li></ul></li><li>Anemia</ol>": "1. Gout\n  - left toe\n2. Anemia",
    "<table>\n<tr>\n<th><p>MI</p></th>\n<td>No<br>never</td></tr><tr><td>Gout<td>Yes": "MI | No; never\nGout | Yes",
    "<table><tr><td>Allergies:<br>Latex<td>Drugs:<br>Aspirin": "Allergies:\nLatex\nDrugs:\nAspirin",
    "<p><input type=checkbox checked>Gout <input type=checkbox>Lupus</p>": "[x] Gout [ ] Lupus",
    "<p>WBC 4 x10<sup>9</sup>/L</p>": "WBC 4 x10^9/L",
    "&lt;p&gt;No&amp;nbsp;cough&lt;/p&gt;&lt;p&gt;Gout&lt;/p&gt;": "No cough\nGout",
    "No&nbsp;edema, K &lt; 3, doesn&#x27;t smoke": "No edema, K < 3, doesn't smoke",
    r"{\rtf1{\fonttbl{\f0 Arial;}}\f0 Sj\'f6gren\u8217?s\par {\b Gout}\line Anemia}": "Sjögren’s\nGout\nAnemia",
    r"{\rtf1 Gout {\deleted lupus }\strike MI \strike0 and {\v stroke }anemia}": "Gout and anemia",
    r"{\rtf1 A\par\trowd\cellx1\pard\intbl MI\cell No\par never\cell\row\pard Gout}": "A\nMI | No; never\nGout",
    r"{\rtf1{\fonttbl{\f1\fcharset161 G;}}{\f1 \'e2} {\field{\*\fldinst{HYPERLINK x}}{\fldrslt list}}}": "β list",
    r"Clinic: {\rtf1 No cough} {\rtf1 Gout}": "Clinic:\nNo cough\nGout",
    r"{\rtf1\r\nNo cough\par\r\nGout}": "No cough\nGout",
    r"No cough\r\nGout\nasthma\n\n- Anemia\tmild": "No cough\nGout\nasthma\n\n- Anemia\tmild",
    r"No cough\\nGout\rAnemia\.br\Lupus": "No cough\nGout\nAnemia\nLupus",
    r"Vitamin D:\nLow\nnausea": "Vitamin D:\nLow\nnausea",
    "No cough_x000D_\nGout_x000D_Anemia_x000A_Lupus": "No cough\nGout\nAnemia\nLupus",
    "\x1b[1mGout\x1b[0m": "Gout",
    "Doesnâ€™t smoke": "Doesn’t smoke",
    encoded(b"<p>No cough</p>" + b"<p>Gout</p>" * 9): "No cough" + "\nGout" * 9,
    encoded(b"Has gout and anemia.."): "Has gout and anemia..",
}


@pytest.mark.parametrize("text", CONVERTED, ids=lambda text: text[:25])
def test_markup_and_escapes_become_plain_lines(text):
    assert plain_text(text) == (CONVERTED[text], None, True)
    assert passes_the_quick_test(text)


@pytest.mark.parametrize(
    "text",
    [
        "Na <125 and K >6; recheck in <a day if pH >7.5, p<b and b>a",
        "Seen by <NAME> at <address>, <jo@example.org>. </script><script>alert(1)</script>",
        r"Denies vomiting\nausea and head\neck pain. No m\r\g. See C:\notes\Rx\new.txt or \\nas\records",
        "H&P; D&C; pain&notes; R&D",
        "Hypercholesterolemia",
        "HTN/DM2/CKD3/Hyperlipidemia",
        "Gout\r\nAnemia\vLupus\u2028 No\u00a0cough  Plan: rest\n",
        "-" * 80,
    ],
)
def test_plain_text_stays_as_it_is(text):
    assert plain_text(text) == (text, None, False)


PIECES = [
    "<p>",
    "</p>",
    "<td>",
    "<tr>",
    "</table>",
    "<",
    ">",
    "&amp;",
    "lt;",
    "\\",
    "n",
    "{\\rtf1",
    "{",
    "}",
    "\\u",
    "\\'e",
    "9",
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*PIECES, "\\cell", "\\row", "<li>", "<!--", "Gout", " ", "\n", "="]), max_size=12))
def test_broken_markup_is_read_or_refused_and_never_passes_unseen(pieces):
    text = "".join(pieces)
    try:
        changed = plain_text(text).converted
    except UserError:
        changed = True
    assert passes_the_quick_test(text) or not changed


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (encoded(b"\x89PNG\r\n\x1a\n" + bytes(range(256))), "base64"),
        ("data:image/png;base64,iVBORw0KGgoAAAAN", "base64"),
        ("G\0o\0u\0t\0", "not text"),
        ("<div>" * 100_000 + "Gout", "nested more than"),
        ("{\\rtf1" + "{" * 100_000, "nested more than"),
    ],
    ids=lambda value: value[:12],
)
def test_what_is_no_note_is_refused_with_the_reason(text, reason):
    assert passes_the_quick_test(text)
    with pytest.raises(UserError, match=reason):
        plain_text(text)


def test_rtf_that_is_cut_short_says_so():
    assert plain_text(r"{\rtf1 Gout\par No sign of")[:2] == ("Gout\nNo sign of", "its RTF is cut short")


def test_a_word_file_gives_its_tables_and_accepted_changes(make):
    def change(document):
        names = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
        line = document.add_paragraph("Has ")._p
        line.append(parse_xml(f"<w:del {names}><w:r><w:delText>lupus</w:delText></w:r></w:del>"))
        line.append(parse_xml(f"<w:ins {names}><w:r><w:t>gout</w:t></w:r></w:ins>"))
        for cell, text in zip(document.add_table(1, 2).rows[0].cells, ["Stroke", "No"], strict=True):
            cell.text = text

    content = make.word(["Plan:  rest\nK <3", ""], change)
    assert document_text(content).text == "Plan:  rest\nK <3\n\nHas gout\nStroke | No"
    assert plain_text(encoded(content)).text == document_text(content).text


def test_a_pdf_gives_its_lines_and_names_its_scanned_pages(make):
    text = document_text(make.pdf(["Allergies:\tlatex", "Stroke\tNo"], None, ["Gout"]))
    assert (text.text, text.missing[-3:]) == ("Allergies: latex\nStroke | No\n\nGout", ": 2")
    with pytest.raises(UserError, match="scan"):
        document_text(make.pdf(None))


def test_a_pdf_form_that_was_filled_in_is_not_whole(make):
    form = make.pdf(["Allergies:"]).replace(b"/MediaBox", b"/Annots[<</Subtype/Widget/FT/Tx/V(latex)>>]/MediaBox")
    assert "form" in document_text(form).missing
    assert document_text(form.replace(b"latex", b"")).missing is None


def test_a_document_that_unpacks_too_far_is_refused(make, monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION", 1000)
    with pytest.raises(UserError, match="unpacks to over"):
        document_text(make.pdf(b" " * 5_000_000))
    with pytest.raises(UserError, match="over the limit"):
        document_text(make.word(["a" * limits.RECORD_CHARACTERS]))


@pytest.mark.parametrize("between", [" ", "~", "<br>", "\\n"])
@pytest.mark.parametrize("bullets", [["- "] * 4, ["* "] * 4, ["1. ", "2. ", "1. ", "2. "]])
def test_criteria_on_one_line_get_a_line_each(between, bullets):
    items = ["Age 18 - 65", "Gout, on ~300 mg of allopurinol", "Non-smoker", "NYHA III - IV"]
    lines = [bullet + item for bullet, item in zip(bullets, items, strict=True)]
    lines = ["Inclusion Criteria:", *lines[:2], "Key Exclusion Criteria:", *lines[2:]]
    assert re.split(r"\n+", criteria_text(between.join(lines))) == lines
