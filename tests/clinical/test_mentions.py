import pytest
from hypothesis import given
from hypothesis import strategies as st

WORDS = ["no", "mother", "HTN", "pain", "left knee", "Lasix", "40 mg", "___", "PMH:", *",.\n:İß\u202fa-()😀\x00"]


def found(find, text):
    return [mention.code or mention.name for mention in find(text) if mention.kind != "procedure"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("HTN", ["I10"]),
        ("hypotension", ["I959"]),
        ("pulmonary hypertension", ["I2720"]),
        ("h/o afib, T2DM, CKD stage III", ["I4891", "E119", "N1830"]),
        ("diabetes, type 1", ["E109"]),
        ("renal calculi", ["N200"]),
        ("anaemia and diarrhoea", ["D649", "R197"]),
        ("adenocarcinoma of the cecum", ["C180"]),
        ("metastases to liver and lung", ["C787", "C7800"]),
        ("pain in the left knee", ["M25562"]),
        ("right knee osteoarthritis", ["M1711"]),
        ("chest pain and abdominal distension", ["R079", "R140"]),
        ("She was admitted with acute on chronic\ndiastolic heart failure", ["I5033"]),
        ("Hirschsprung's disease", ["Q431"]),
        ("hepatitis A", ["B159"]),
        ("ischemic cardiomyopathy, ALL in remission", ["I255", "C9101"]),
        ("BRAIN METS", ["C7931"]),
        ("Admitted with DKA", ["E1110"]),
        ("Type II NSTEMI", ["I21A1"]),
        ("EtOH cirrhosis c/b ascites", ["K7031"]),
        ("tachycardic, dyspneic and aphasic", ["R000", "R0600", "R4701"]),
        ("pink eye", ["H109"]),
        ("s/p gastric bypass", ["Z9884"]),
        ("s/p gastrostomy", ["Z931"]),
    ],
)
def test_a_condition_is_coded_however_it_is_worded(find, text, expected):
    assert found(find, text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "___",
        "Name: ___ Unit No: ___\nSocial History:\n___",
        "Blood pressure was tested. The nose, spine and scrotum are normal.",
        "ST depression on the tracing. Good pain control.",
        "ALL OF THE SYSTEMS ARE AS ABOVE",
        "as all of us know",
        "PE: unremarkable",
        "Potassium 4.1 mEq/L, glucose 90 mg/dL, albumin 3.2, creatinine 1.0",
        "___ 06:00AM BLOOD Vanco-15.2 Digoxin-0.8",
        "The digoxin level and vancomycin-resistant swab are pending. Seen at 10.",
    ],
)
def test_what_only_looks_like_a_finding_is_none(find, text):
    assert found(find, text) == []


@pytest.mark.parametrize(
    "text",
    [
        "The device was checked. She is a good candidate.",
        "A faint line, some irritation, and a rigorous diet.",
        "Middle colic artery. Basal ganglia. The conjunctivae are pink.",
        "He reached 10 METS.",
        "Finish ALL antibiotics, and take ALL of your pills.",
        "PE tubes are in place.",
        "A pyeloplasty was done, and the artery was dissected free.",
        "Calcium channel blockers help. He localizes well.",
    ],
)
def test_an_everyday_word_or_an_operation_is_no_condition(find, text):
    assert [mention.text for mention in find(text) if mention.kind == "diagnosis"] == []


def test_a_redaction_joins_no_words(find):
    assert [mention.text for mention in find("chest ___ pain")] == ["pain"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Lasix", [("Lasix", "furosemide")]),
        ("OxycoDONE (Immediate Release) 5 mg", [("OxycoDONE", "oxycodone")]),
        ("Percocet", [("Percocet", "acetaminophen"), ("Percocet", "oxycodone")]),
        ("Losartan Potassium 50 mg", [("Losartan Potassium", "losartan")]),
        ("potassium 40 mEq", [("potassium", "potassium")]),
        ("started on furosemmide", [("furosemmide", "furosemide")]),
        ("paracetamol/ibuprofen", [("paracetamol", "acetaminophen"), ("ibuprofen", "ibuprofen")]),
    ],
)
def test_a_drug_is_named_by_its_ingredients(find, text, expected):
    assert [(mention.text, mention.name) for mention in find(text)] == expected


def test_a_finding_at_the_end_of_a_very_long_note_is_found(find):
    text = "The patient walked in the hall and rested. " * 3000 + "word " * 5000 + "gout"
    assert [(mention.code, mention.end) for mention in find(text)] == [("M109", len(text))]


@given(st.lists(st.sampled_from(WORDS), max_size=40).map(" ".join) | st.text(max_size=60))
def test_every_mention_quotes_its_note_and_has_a_real_code(find, vocabulary, text):
    for mention in find(text):
        assert text[mention.start : mention.end] == mention.text != ""
        assert "___" not in mention.text
        assert mention.kind == "medication" or vocabulary.title(mention.system, mention.code) == mention.name


@pytest.mark.parametrize("filler", [".", "no ", ":", "(", "Denies:\n- x\n"])
def test_a_long_run_of_one_thing_hides_nothing_after_it(find, filler):
    assert found(find, filler * (60_000 // len(filler)) + "\n\nHas gout") == ["M109"]


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("History of hypertension", "current"),
        ("History of pneumonia", "past"),
        ("A three-day history of fever", "current"),
        ("Asthma as a child", "past"),
        ("In 2015, she had a stroke", "past"),
        ("Admitted on 3/4/2015 with a stroke", "current"),
        ("She is scheduled for a colonoscopy", "planned"),
    ],
)
def test_a_mention_has_its_time(find, text, time):
    assert [mention.time for mention in find(text)] == [time]


def test_a_mention_is_a_kind_of_wider_concepts(find):
    wider = {mention.text: mention.wider for mention in find("E. coli sepsis, melanoma, on metoprolol")}
    assert {"A41", "A419", "B999"} <= wider["E. coli sepsis"]
    assert "C801" in wider["melanoma"]
    assert "beta blocker" in wider["metoprolol"]


@pytest.mark.parametrize("line_break", ["\r", "\r\n", "\v", "\f", "\x85", "\u2028"])
def test_every_kind_of_line_break_ends_a_line(find, line_break):
    text = "No fever\nGout\nFamily History:\nAsthma"
    assert [(one.code, one.assertion) for one in find(text.replace("\n", line_break))] == [
        (one.code, one.assertion) for one in find(text)
    ]
