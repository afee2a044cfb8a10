import pytest

from clin_assets.clinical.biomarkers import find_biomarkers
from clin_assets.clinical.note import Note
from clin_assets.clinical.regimens import find_lines, find_regimens
from clin_assets.clinical.stages import find_stages
from clin_assets.clinical.wordlists import BUILT_IN


def rows(table):
    return [[cell.strip() for cell in line.split("|")] for line in table.strip().splitlines()]


@pytest.mark.parametrize(
    ("text", "expected"),
    rows("""
    ALK, RET and ROS1 negative. KRAS G12V.                | ALK- RET- ROS1- KRAS+g12v
    ER+ PR- HER2-.                                        | ER+ PR- HER2-
    ER/PR positive, HER2 3+                               | ER+ PR+ HER2+
    ER 90%, PR 0%, HER2 IHC 1+                            | ER+ PR- HER2-
    HER2 2+, FISH negative                                | HER2-
    HER2 2+                                               |
    Estrogen receptor-positive, HER2/neu-negative         | ER+ HER2-
    Triple-negative breast cancer                         | ER- PR- HER2-
    Negative for EGFR and ALK, positive for KRAS          | EGFR- ALK- KRAS+
    No EGFR mutation or ALK rearrangement.                | EGFR- ALK-
    EGFR exon 19 deletion, ALK negative                   | EGFR+exon19 ALK-
    An activating mutation in EGFR                        | EGFR+
    NRAS mutation testing came back wild type.            | NRAS-
    NRAS testing revealed a Q61R mutation.                | NRAS+q61r
    Blocks were sent for NRAS mutation analysis.          |
    BRCA testing is pending; the tumor is HER2 amplified. | HER2+
    EGFR mutation status unknown                          |
    Her sister has a BRCA1 mutation.                      |
    MSS. MSI-high. Mismatch repair deficient.             | MSI- MSI+ MSI+
    Seen in the ER with HR 110 and eGFR 40.               |
    On an EGFR inhibitor.                                 |
    """),
)
def test_a_marker_has_a_result_only_where_the_note_gives_one(text, expected):
    found = find_biomarkers(Note(text, BUILT_IN))
    assert " ".join(f"{one.markers[0]}{'-+'[one.positive]}{''.join(one.variants)}" for one in found) == expected


@pytest.mark.parametrize(
    ("text", "of", "ranges"),
    [
        ("stage ivb nsclc", "cancer", [(4.2, 4.2)]),
        ("stage iiib or iv disease", None, [(3.2, 3.2), (4, 4.9)]),
        ("breast cancer, stage i-iiia", "cancer", [(1, 3.1)]),
        ("stage iiib/c melanoma", "cancer", [(3.2, 3.3)]),
        ("lung cancer and stage 3 kidney disease", "kidney", [(3, 3.9)]),
        ("ckd 3b", "kidney", [(3.2, 3.2)]),
        ("ckd stage 4 or higher", "kidney", [(4, 5.9)]),
        ("a stage 2 pressure ulcer", "other", [(2, 2.9)]),
    ],
)
def test_a_stage_is_a_range_and_knows_what_it_is_of(text, of, ranges):
    (stage,) = find_stages(text, BUILT_IN)
    assert (stage.of, list(stage.ranges)) == (of, ranges)


@pytest.mark.parametrize(
    ("text", "expected"),
    rows("""
    Had 6 cycles of CAPOX.       | capecitabine oxaliplatin
    Received gem/cis.            | gemcitabine cisplatin
    Adjuvant TC x4.              | docetaxel cyclophosphamide
    Tender AC joint, a rare gem. |
    """),
)
def test_a_regimen_is_its_ingredients(vocabulary, text, expected):
    assert [found.name for found in find_regimens(Note(text, BUILT_IN), vocabulary.drugs)] == expected.split()


def test_lines_of_therapy_are_counted_and_litres_are_not():
    note = Note("On 2L O2. 1L cisplatin, then second-line docetaxel. She has had three prior lines.", BUILT_IN)
    assert [line[:2] for line in find_lines(note)] == [(1, False), (2, False), (3, True)]
