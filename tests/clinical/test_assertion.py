import re
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clin_assets.clinical.note import Note
from clin_assets.clinical.wordlists import BUILT_IN

MARKS = {"+": "present", "-": "absent", "?": "possible", "~": "hypothetical", "^": "family", "!": "allergy"}

DENIALS = [
    "She is negative for [-stroke]. [-Fever]: none. No [-cough] but has [+edema].",
    "Denies [-fever], [-chills], [-nausea] or [-vomiting], and reports [+headache].",
    "No [-fever], mild [+cough].",
    "[+Diabetes] without complications, [+hypertension], [+asthma].",
    "He came without [-fever], [-rash] or [-cough].",
    "[-Pneumonia] was ruled out. He has [+asthma] and [-troponin] was negative.",
    "[-HIV], [-HBV] and [-HCV] were negative.",
    "[-Chest pain]: no. Lungs: no [-wheeze]. [+Gout]: no flares.",
    "[-Cough]? No. [-Rash] - denied.",
    "A [-HIV]-negative non-[-smoker] with [+non-Hodgkin lymphoma].",
    "No improvement in her [+back pain]. Not only [+nausea] but [+vomiting].",
    "Gram-negative [+sepsis]. [+Breast cancer] ER negative.",
    "No [-rash] on [+warfarin], [-fever] or [-chills]. No [-bleeding] on [+heparin], [+aspirin].",
    "Denies pain in her arm or leg, [-numbness], [-syncope], or [-seizures].",
    "No clear cause of his [+anemia].",
    "Denies:\n- [-fever]\n- [-chills]\nHe has [+gout].",
    "Nil [-vomiting]. No [-cough]/[-sputum]/[-SOB].",
    "[+Anemia] (no [-bleeding]) and [+gout].",
    "Risk factors: +[+Diabetes], -[-Dyslipidemia], +[+Hypertension]",
    "No fever\n[+Cough] for a week",
    "[-Pneumonia] ruled out on CXR. [-Edema] absent on exam. CT ruled out [-stroke].",
    "[+AF] not on [-anticoagulation], [+diabetes], [+hypertension].",
    "Offered [-surgery] but declined.",
    "[?Apnea]? Snores. [+Cough]? Yes. No [-ascites], [-HE] or [-varices].",
]
RELATIVES = [
    "Mother had [^breast cancer].",
    "Her older sister was diagnosed with [^lupus] and developed [^nephritis].",
    "Her father has [^diabetes] and she has [+asthma].",
    "History of [^colon cancer] in his two maternal uncles.",
    "[+Gout]. [^Stroke] (father).",
    "Family history of [^stroke] and [^diabetes]; personal history of [+gout].",
    "A man with no family history of interest, admitted for [+pneumonia].",
    "His mother reports that he has [+fever]. Brought in by her father with [+vomiting].",
    "A 30-year-old mother of two with [+asthma].",
    "The patient, whose mother had [^breast cancer], has [+asthma].",
    "Lives with his wife who has [^dementia].",
    "Family History:\n[^Diabetes], [^stroke].\n\nPhysical Exam:\n[+Edema]",
    "FH: [^diabetes]\nHe has [+asthma].",
    "Family History:\nMother - [^gout]\n\n[^Colon cancer], age 50\n \nPhysical Exam:\n[+Edema]",
    "FH [^Hypothyroidism]",
    "FAMILY HISTORY:, Mother had [^gout]. She died of a [^stroke].,SOCIAL HISTORY:, [+Smoker].",
    "Family history: noncontributory. The patient has [+asthma].",
]
OTHERS = [
    "Allergies: [!penicillin]",
    "Allergies: \n[!Penicillins] / [!Codeine]\n \nAttending: ___\n[+Gout]",
    "Allergies: [!penicillin]. Takes [+aspirin] daily.",
    "Allergies: NKDA. [+Hypertension] treated with [+lisinopril].",
    "Allergies: [!sulfa]\n[+Lisinopril] 10 mg",
    "ALLERGIES:,1. [!Codeine].,2. [!Morphine].,MEDICATIONS:, [+Aspirin].",
    "Allergic to [!codeine], [+diabetic] and a smoker.",
    "Possible [?pneumonia]. [?Lymphoma] cannot be excluded. [?Cyst] versus [?abscess]. Imp: ?[?UTI]",
    "1. [+Albuterol] 2 PUFF Q4H:PRN [~wheezing], [~SOB]",
    "Closely watched for signs of [~infection].",
    "At high risk for [~falls]. The [~pain] service and Dr. [~Parkinson] follow her for [+gout].",
    "Return if you have [~fever] or [~chest pain].",
    "The risks of [~bleeding], [~infection] and [~stroke] were discussed.",
    "[+Heparin] for [~deep venous thrombosis] (DVT) prophylaxis. [+Oxycodone] prn [~pain].",
]


def assertions(text, spans):
    return [Note(text, BUILT_IN).assertion(*span) for span in spans]


def unmarked(marked):
    text, spans, expected = "", [], []
    for plain, mark, inside in re.findall(r"([^\[]*)(?:\[(.)([^\]]*)\])?", marked):
        text += plain
        if mark:
            spans.append((len(text), len(text) + len(inside)))
            expected.append(MARKS[mark])
            text += inside
    return text, spans, expected


@pytest.mark.parametrize("marked", DENIALS + RELATIVES + OTHERS)
def test_each_span_gets_what_the_sentence_says_of_it(marked):
    text, spans, expected = unmarked(marked)
    assert assertions(text, spans) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Prn oxycodone", "present"),
        ("Allergic to codeine, sulfa and oxycodone", "allergy"),
        ("Has an oxycodone allergy", "allergy"),
        ("He is not taking oxycodone", "absent"),
        ("He is not taking aspirin, insulin and oxycodone", "absent"),
        ("Has been off oxycodone since May", "absent"),
        ("6. HELD- oxycodone 5 mg PO", "absent"),
        ("He was weaned off oxycodone", "present"),
    ],
)
def test_a_drug_is_read_as_a_drug(text, expected):
    start = text.index("oxycodone")
    assert Note(text, BUILT_IN).assertion(start, start + 9, drug=True) == expected


@given(st.integers(60, 100), st.randoms(), st.sampled_from(["\n", " \n", "\r\n"]))
def test_hard_wrapping_changes_no_assertion(width, random, newline):
    prose = [
        "On arrival this morning she denied any recent [-Crohn] flare, [-fever], or [-COPD] symptoms.",
        "There was no evidence, in the scans that were done, of [-Lyme] disease or [-Bell] palsy.",
        "She has long had [+Graves] disease.",
        "Her mother, who lived in the north for many years, had [^Parkinson] disease.",
    ]
    text, spans, expected = unmarked(newline.join(textwrap.wrap(" ".join(random.sample(prose, 4)), width + 9)))
    assert assertions(text, spans) == expected
