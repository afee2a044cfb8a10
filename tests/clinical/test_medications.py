import random

import pytest

from clin_assets.clinical.reading import read
from tests.clinical.test_medications_doses import DOSES

NOT_TAKEN = {
    "Digoxin if RVR recurs.": "not_taken digoxin",
    "Nexplanon at postpartum visit.": "not_taken etonogestrel",
    "If the scan is clear, then Eliquis is indicated.": "not_taken apixaban",
    "Due for Shingrix today.": "not_taken zoster vaccine",
    "She could benefit from a beta blocker such as nadolol. I did not start this.": "not_taken nadolol",
    "Insulin if fasting sugars >95.": "not_taken insulin",
    "Spravato next if no response.": "not_taken esketamine",
    "Tysabri is off the table.": "not_taken natalizumab",
    "Cabazitaxel reserved for progression.": "not_taken cabazitaxel",
    "Plan to add Farxiga at next visit.": "not_taken dapagliflozin",
    "Prescribed Crestor but he never took it.": "not_taken rosuvastatin",
    "No IV heparin was given.": "not_taken heparin",
    "Neither aspirin nor Plavix was started.": "not_taken aspirin, clopidogrel",
    "She takes no folic acid.": "not_taken folic acid",
    "Asking for Xanax.": "not_taken alprazolam",
    "Prior auth for Orencia is pending.": "not_taken abatacept",
    "BP too low for carvedilol.": "not_taken carvedilol",
    "Obtain an EKG prior to starting methadone.": "not_taken methadone",
    "Invega was recommended but he refused.": "not_taken paliperidone",
    "Medications to avoid\n- ibuprofen\n- naproxen": "not_taken ibuprofen, naproxen",
    "Xgeva once cleared by dentist.": "not_taken denosumab",
    "Will start Eliquis when platelets recover.": "not_taken apixaban",
    "She was supposed to start Jardiance.": "not_taken empagliflozin",
    "Due for Shingrix.": "not_taken zoster vaccine",
    "Avoid ketorolac given CKD.": "not_taken ketorolac",
    "Would avoid NSAIDs, including ibuprofen and naproxen, given CKD.": "not_taken ibuprofen, naproxen",
    "Entresto 24-26 mg BID - DO NOT START until seen in clinic": "not_taken sacubitril, valsartan",
    "Aspirin 81 daily until 4/10 then switch to apixaban 5 mg BID": "taking aspirin; not_taken apixaban",
    "Zometa pending dental clearance.": "not_taken zoledronic acid",
    "Infliximab if no better in 72h.": "not_taken infliximab",
    "Continue prednisone, call if no better.": "taking prednisone",
    "She declined tamoxifen.": "not_taken tamoxifen",
    "tPA was not given as he was outside the window.": "not_taken alteplase",
    "If the rash does not clear, we could try ketoconazole.": "not_taken ketoconazole",
    "Could consider adding spironolactone as an outpatient.": "not_taken spironolactone",
    "Metformin is contraindicated with her renal function.": "not_taken metformin",
    "No aspirin or ibuprofen for two weeks.": "not_taken aspirin, ibuprofen",
    "Her husband takes Coumadin.": "not_taken warfarin",
    "He has never been on insulin.": "not_taken insulin",
    "Anticoagulation with warfarin was felt to be too risky given falls.": "not_taken warfarin",
    "He may be a candidate for Entresto in the future.": "not_taken sacubitril, valsartan",
    "She was offered Zofran but refused.": "not_taken ondansetron",
    "Options going forward would be methotrexate or leflunomide.": "not_taken methotrexate, leflunomide",
    "Should symptoms persist, a trial of gabapentin would be reasonable.": "not_taken gabapentin",
    "Klebsiella: ampicillin R, cefazolin S, ciprofloxacin S.": "not_taken ampicillin, cefazolin, ciprofloxacin",
    "Sensitivities showed resistance to levofloxacin and susceptibility to meropenem.": (
        "not_taken levofloxacin, meropenem"
    ),
    "I am reluctant to put him on Coumadin.": "not_taken warfarin",
    "She wonders whether Ozempic would help.": "not_taken semaglutide",
    "Bactrim is a poor choice with her hyperkalemia.": "not_taken sulfamethoxazole, trimethoprim",
    "We will hold off on starting Aricept.": "not_taken donepezil",
    "Denies use of Viagra.": "not_taken sildenafil",
    "Amiodarone could be used if the arrhythmia recurs.": "not_taken amiodarone",
    "Cannot take ibuprofen because of ulcers.": "not_taken ibuprofen",
    "Metoprolol was never started because of bradycardia.": "not_taken metoprolol",
    "Continue atorvastatin; consider ezetimibe.": "taking atorvastatin; not_taken ezetimibe",
    "She takes omeprazole to prevent ulcers and avoids ibuprofen.": "taking omeprazole; not_taken ibuprofen",
    "Blood cultures grew MSSA sensitive to oxacillin and he was switched to nafcillin.": (
        "not_taken oxacillin; taking nafcillin"
    ),
    "The organism was resistant to cipro, so she received ertapenem.": "not_taken ciprofloxacin; given ertapenem",
}
TAKEN = {
    "Will drop Plavix in 6 months.": "taking clopidogrel",
    "GERD treated with omeprazole, headache - resolved.": "taking omeprazole",
    "On Lantus. Insulin was held. Insulin was resumed.": "taking insulin glargine, insulin",
    "Zofran if nauseated.": "taking ondansetron",
    "Drop Lasix to 20 mg.": "taking furosemide",
    "Instill 1 drop timolol nightly.": "taking timolol",
    "Eliquis is indicated.": "taking apixaban",
    "Gout treated with allopurinol, not resolved.": "taking allopurinol",
    "She has taken secukinumab since June.": "taking secukinumab",
    "Assessment: docetaxel x6.": "taking docetaxel",
    "Neulasta (neutropenia).": "taking pegfilgrastim",
    "Hydralazine if SBP > 160.": "taking hydralazine",
    "Zofran 4 x 30 tabs.": "taking ondansetron",
    "In the ED he reported lisinopril.": "taking lisinopril",
    "Will stop Jardiance when dialysis starts.": "taking empagliflozin",
    "Metformin 500 bid, stop when eGFR is under 30.": "taking metformin",
    "Baclofen (spasticity).": "taking baclofen",
    "Tecfidera (mild flushing).": "taking dimethyl fumarate",
    "Docetaxel x4 so far.": "taking docetaxel",
    "Plan is docetaxel x6.": "taking docetaxel",
    "Prednisone 40 x 5 days.": "taking prednisone",
    "Albuterol x3 refills.": "taking albuterol",
    "Letrozole, then Ibrance added.": "taking letrozole, palbociclib",
    "No cough with lisinopril.": "taking lisinopril",
    "Denies myalgias on Crestor.": "taking rosuvastatin",
    "Letrozole 3/2021 - present.": "taking letrozole",
    "No fever, aspirin continued.": "taking aspirin",
    "Asking for a refill of Ambien.": "taking zolpidem",
    "A1c was 9 before starting Ozempic.": "taking semaglutide",
    "Hold metoprolol for HR < 55.": "taking metoprolol",
    "Coreg 25 mg BID - hold for SBP < 100.": "taking carvedilol",
    "Hold Eliquis 2 days before the colonoscopy.": "taking apixaban",
    "Ramipril to be held the morning of surgery.": "taking ramipril",
    "Stop prednisone in 5 days.": "taking prednisone",
    "Avoid grapefruit with simvastatin.": "taking simvastatin",
    "Has Zofran at home but has not needed it.": "taking ondansetron",
    "Lisinopril 10 mg, not taking as prescribed.": "taking lisinopril",
    "Zoloft 50 mg daily, declines to increase.": "taking sertraline",
    "Continue prior meds: Lasix, Coreg.": "taking furosemide, carvedilol",
    "Hold home meds\nLasix 40 mg daily": "taking furosemide",
    "Was on lisinopril for 10 years and still is.": "taking lisinopril",
    "Start Ozempic 0.25 mg once weekly.": "taking semaglutide",
    "Start prednisone 40 mg, taper when symptoms improve.": "taking prednisone",
    "No bleeding on apixaban.": "taking apixaban",
    "Pain did not improve with Tylenol, so she was given morphine.": "given acetaminophen, morphine",
    "Do not drive while taking oxycodone.": "taking oxycodone",
    "He denies missing any doses of Keppra.": "taking levetiracetam",
    "If you have chest pain, take nitroglycerin.": "taking nitroglycerin",
    "She has had no side effects from sertraline.": "taking sertraline",
    "We considered stopping the warfarin but decided to continue it.": "taking warfarin",
    "Continue metoprolol, hold for HR < 55.": "taking metoprolol",
    "Never stop Plavix without talking to your cardiologist.": "taking clopidogrel",
    "No chest pain since starting Imdur.": "taking isosorbide mononitrate",
    "Unable to sleep without her Ambien.": "taking zolpidem",
    "Avoid alcohol while on Flagyl.": "taking metronidazole",
    "We discussed the side effects of Fosamax and she agreed to start it.": "taking alendronate",
    "There is no need to stop aspirin before the procedure.": "taking aspirin",
    "Takes Pepcid to avoid heartburn.": "taking famotidine",
    "Not well controlled on metformin alone.": "taking metformin",
    "No relief from the nitroglycerin given by EMS.": "given nitroglycerin",
    "Will consider increasing her Lantus.": "taking insulin glargine",
    "We did not discontinue her tacrolimus.": "taking tacrolimus",
}
CHANGED = {
    "Stop Ambien, Ativan prn anxiety, and Benadryl.": "stopped zolpidem, lorazepam, diphenhydramine",
    "Drop Plavix given the bleed.": "stopped clopidogrel",
    "Meds: simvastatin 20 mg.\nPlan: Change simva to Crestor 20.": "stopped simvastatin; taking rosuvastatin",
    "On Lantus 10 units. Delivered today. Insulin discontinued.": "stopped insulin glargine, insulin",
    "On Lantus 10 units. Mealtime insulin discontinued.": "taking insulin glargine; stopped insulin",
    "Hepatitis tx w/ prednisone taper and mycophenolate, now resolved.": "stopped prednisone, mycophenolate",
    "Hold losartan, hydralazine prn SBP > 180.": "stopped losartan; taking hydralazine",
    "Hold losartan, ibuprofen prn.": "stopped losartan, ibuprofen",
    "Colonoscopy due, Shingrix today.": "given zoster vaccine",
    "HPI: We had to stop all anticoagulants.\nMedications: Eliquis, Zocor": "stopped apixaban; taking simvastatin",
    "HPI: We had to stop all anticoagulants.\nMedications: Eliquis\nPlan: Resume anticoagulation.": "taking apixaban",
    "Xolair 2019 no help.": "stopped omalizumab",
    "She has been through topiramate and propranolol.": "stopped topiramate, propranolol",
    "HCV cured w/ Sovaldi.": "stopped sofosbuvir",
    "Deprescribing: oxybutynin, glyburide.": "stopped oxybutynin, glyburide",
    "Gemcitabine x12, then docetaxel x6.": "stopped gemcitabine, docetaxel",
    "Docetaxel, now on olaparib.": "stopped docetaxel; taking olaparib",
    "Tecfidera (flushing), Gilenya (lymphopenia).": "stopped dimethyl fumarate, fingolimod",
    "Duonebs x3.": "given albuterol, ipratropium",
    "ED course: Toradol 15, Zofran 4.": "given ketorolac, ondansetron",
    "Ocrevus replaced Gilenya.": "taking ocrelizumab; stopped fingolimod",
    "Gilenya was replaced by Ocrevus.": "stopped fingolimod; taking ocrelizumab",
    "Metformin - diarrhea, off.": "stopped metformin",
    "She took gabapentin, which we stopped.": "stopped gabapentin",
    "Letrozole (Jan 2018 - Mar 2021)": "stopped letrozole",
    "3/2020 - 9/2020: gemcitabine/cisplatin.": "stopped gemcitabine, cisplatin",
    "Past med trials: Prozac (did not help), Effexor (nausea).": "stopped fluoxetine, venlafaxine",
    "Failed biologics: Remicade, Stelara.": "stopped infliximab, ustekinumab",
    "Prior meds: Zoloft; now on Lexapro.": "stopped sertraline; taking escitalopram",
    "- Lasix\nHeld Medications\n- Lisinopril\n- Coreg": "taking furosemide; stopped lisinopril, carvedilol",
    "Sertraline 50 mg daily [DISCONTINUED]": "stopped sertraline",
    "Atorvastatin 40 mg (Patient not taking)": "stopped atorvastatin",
    "Metformin 500 mg BID - HOLD": "stopped metformin",
    "Tamoxifen 2012-2017.": "stopped tamoxifen",
    "Was on Eliquis until 2021.": "stopped apixaban",
    "He was on warfarin for 6 months.": "stopped warfarin",
    "Hx of pancreatitis due to azathioprine.": "stopped azathioprine",
    "Stop Lasix and return in 2 weeks.": "stopped furosemide",
    "Hold metoprolol for HR of 42.": "stopped metoprolol",
    "Dapsone prophylaxis no longer needed.": "stopped dapsone",
    "Continue Tylenol. Stop Norco.": "taking acetaminophen; stopped hydrocodone",
    "On hydrocodone/acetaminophen. Will stop the Norco.": "stopped hydrocodone, acetaminophen",
    "On Biktarvy, switched from Atripla.": "taking bictegravir, emtricitabine, tenofovir; stopped efavirenz",
    "Started osimertinib 03/2023, with PR, then PD in liver 09/2024.": "stopped osimertinib",
    "Out of Keppra for weeks, never refilled d/t cost.": "stopped levetiracetam",
    "Warfarin -> apixaban.": "stopped warfarin; taking apixaban",
    "On aspirin; AKI -> Lasix held.": "taking aspirin; stopped furosemide",
    "Home metformin and glipizide on hold.": "stopped metformin, glipizide",
    "Failed methotrexate and Humira, currently Rinvoq.": "stopped methotrexate, adalimumab; taking upadacitinib",
    "Lingering numbness from Taxol.": "stopped paclitaxel",
    "Nausea from cisplatin.": "taking cisplatin",
    "Hospital course: Sugars were managed with sliding scale insulin.": "given insulin",
    "Takes Humalog sliding scale with meals.": "taking insulin lispro",
    "Hospital Course: Given AKI, lisinopril was held.": "stopped lisinopril",
    "Given Zofran, then started on Reglan.": "given ondansetron; taking metoclopramide",
    "Lisinopril was held for AKI.": "stopped lisinopril",
    "Home amlodipine was continued and HCTZ was stopped.": "taking amlodipine; stopped hydrochlorothiazide",
    "Warfarin was switched to apixaban.": "stopped warfarin; taking apixaban",
    "We stopped her glipizide and started Januvia.": "stopped glipizide; taking sitagliptin",
    "She was treated with ceftriaxone and transitioned to cefpodoxime at discharge.": (
        "given ceftriaxone; taking cefpodoxime"
    ),
    "He completed a 7-day course of Zosyn in the hospital.": "given piperacillin, tazobactam",
    "Aspirin was held for the procedure and resumed on POD 2.": "taking aspirin",
    "Restart Xarelto in one week.": "stopped rivaroxaban",
    "Lasix was changed to torsemide 20 mg daily.": "stopped furosemide; taking torsemide",
    "Lasix was changed to 40 mg twice a day.": "taking furosemide",
    "She received chemotherapy with cisplatin in 2009.": "stopped cisplatin",
    "Atenolol was replaced by carvedilol.": "stopped atenolol; taking carvedilol",
    "He failed methotrexate and Humira and is now on Enbrel.": "stopped methotrexate, adalimumab; taking etanercept",
    "He used to take Prozac.": "stopped fluoxetine",
    "Developed a cough on enalapril in 2012.": "stopped enalapril",
    "His Coreg remains on hold.": "stopped carvedilol",
    "Vancomycin and cefepime were started and later narrowed to cefazolin.": "given vancomycin, cefepime, cefazolin",
    "He has been off Plavix since March.": "stopped clopidogrel",
    "Losartan, which had been held, was restarted.": "taking losartan",
    "Effexor was substituted for Zoloft.": "taking venlafaxine; stopped sertraline",
    "We will change Zoloft to Effexor.": "stopped sertraline; taking venlafaxine",
    "He was weaned off Levophed on day 2.": "given norepinephrine",
    "Metoprolol was stopped because of bradycardia. It was not restarted.": "stopped metoprolol",
    "Digoxin was held initially. It was resumed the next day.": "taking digoxin",
    "Formerly on Depakote, currently on Keppra.": "stopped valproate; taking levetiracetam",
    "She was bridged with heparin and left on warfarin.": "given heparin; taking warfarin",
    "Keep taking your Lipitor. Do not restart the Aldactone.": "taking atorvastatin; stopped spironolactone",
    "Ibuprofen was felt to be the culprit and was stopped.": "stopped ibuprofen",
    "Given a script for Norco.": "taking acetaminophen, hydrocodone",
    "Hydralazine-induced lupus in 2001.": "stopped hydralazine",
}
ALLERGIES = {
    "Hives w/ amoxicillin.": "allergy amoxicillin",
    "Allergies: morphine. Tolerates fentanyl.": "allergy morphine; stopped fentanyl",
    "Allergies: contrast (premedicate with prednisone), codeine.": "stopped prednisone; allergy codeine",
    "Allergies: poorly tolerated codeine.": "allergy codeine",
    "Allergy medicines: loratadine at night": "taking loratadine",
    "Allergic to penicillin, so he was given clindamycin.": "allergy penicillin; given clindamycin",
    "PCN allergy. Takes Lipitor.": "allergy penicillin; taking atorvastatin",
    "He got hives from amoxicillin as a child.": "allergy amoxicillin",
    "Stevens-Johnson syndrome after lamotrigine.": "allergy lamotrigine",
    "Morphine gives him hives.": "allergy morphine",
    "Despite his penicillin allergy he tolerated ceftriaxone.": "allergy penicillin; given ceftriaxone",
    "Hives resolved with Benadryl.": "given diphenhydramine",
    "Given her allergy to sulfa, we used doxycycline.": "given doxycycline",
}
SHORTHAND = {
    "Now C2D1 carbo/pemetrexed.": "taking carboplatin, pemetrexed",
    "Loaded with amio and dig.": "given amiodarone, digoxin",
    "Potassium and magnesium were repleted.": "given potassium, magnesium",
    "Received amp and gent for 48 hours.": "given ampicillin, gentamicin",
    "Rate controlled with a dilt gtt.": "given diltiazem",
    "Given 1 amp of D50 and calcium gluconate.": "given dextrose, calcium gluconate",
    "Takes metoprolal and lisinipril.": "taking metoprolol, lisinopril",
    "Epi x3 was given during the code.": "given epinephrine",
    "She is on iron and B12 for anemia.": "taking iron, cyanocobalamin",
    "Given IV iron.": "given iron",
    "Started on a bicarb drip.": "given sodium bicarbonate",
    "Intubated with etomidate and roc, sedated with fent/midaz.": "given etomidate, rocuronium, fentanyl, midazolam",
    "Got 1L NS and 1 g CTX.": "given sodium chloride, ceftriaxone",
    "Home meds: HCTZ, ASA, MVI, KCl.": "taking hydrochlorothiazide, aspirin, multivitamin, potassium chloride",
    "SVT terminated with adenosine.": "given adenosine",
    "Nicotine patch was provided.": "taking nicotine",
    "Started on tacro, MMF and pred.": "taking tacrolimus, mycophenolate, prednisone",
    "Got a dose of IV mag.": "given magnesium",
    "Started on hep gtt.": "given heparin",
    "Pt on dex taper and Keppra ppx.": "taking dexamethasone, levetiracetam",
    "Induction with carbo/taxol.": "given carboplatin, paclitaxel",
    "She got lorazapam and halperidol for agitation.": "given lorazepam, haloperidol",
}
LOOK_ALIKES = [
    "Phenytoin 14.2 on admission.",
    "ASA 3, Mallampati II.",
    "Vitamin D level was 12 and B12 was normal.",
    "Iron studies, folate and B12 were sent.",
    "Low potassium diet; calcium 9.1, albumin 3.0.",
    "Urine tox positive for oxycodone and cocaine.",
    "Digoxin level was undetectable.",
    "He was given a low sodium diet.",
    "CT shows NPH.",
    "Testosterone level 210, estradiol normal.",
    "Sodium improved to 134 and potassium was 4.",
    "Calcium score of 400.",
    "Dr. Allegra saw the patient in Soma clinic.",
    "He works with iron and drinks caffeine.",
    "Insulin resistance and vitamin D deficiency.",
    "Adenosine deaminase was normal.",
    "Plan B is surgery.",
    "Albumin 2.1, prealbumin 9.",
    "Ferritin and iron were low.",
    "Lithium level 0.8.",
    "5-year history of cocaine use.",
    "Magnesium was 1.4 on admission.",
    "Estrogen receptor positive, progesterone receptor negative.",
    "ASA physical status 2.",
    "Dig into the records.",
]

SUMMARY = """Allergies:
Penicillins / Percocet

History of Present Illness:
___ with AF on warfarin. Her PCP gave her azithromycin.

In the ED, patient was given:
___ 14:02 IV Furosemide 80 mg

Pertinent Results:
___ 06:00AM BLOOD Calcium-8.9 Vanco-15.2
CEFAZOLIN-------------   <=4 S

Brief Hospital Course:
# AF: Warfarin was held and she was bridged with heparin.
# HF: Spironolactone was deferred given hyperkalemia.

Medications on Admission:
1. Warfarin 4 mg PO DAILY16
2. Metoprolol Succinate XL 50 mg PO DAILY
3. Losartan Potassium 50 mg PO DAILY
4. Ferrous Sulfate 325 mg PO DAILY

Discharge Medications:
1.  Apixaban 2.5 mg PO BID
RX *apixaban [Eliquis] 5 mg 0.5 tablet(s) by mouth twice a day
Disp #*60 Tablet Refills:*0
2.  Metoprolol Succinate XL 100 mg PO DAILY
3.  Acetaminophen 325 mg Tablet Sig: Two (2) Tablet PO Q6H (every
6 hours) as needed for pain. Do not take with ibuprofen.
4.  Humalog 4 Units Breakfast
Humalog 4 Units Lunch
Humalog 4 Units Dinner
5.  HELD- Losartan Potassium 50 mg PO DAILY  This medication was
held. Do not restart Losartan Potassium until labs are checked
"""


def statuses(found):
    names = {}
    for medication in found.values():
        names.setdefault(medication.status, []).append(medication.name)
    return "; ".join(f"{status} {', '.join(own)}" for status, own in names.items())


@pytest.mark.parametrize(("text", "expected"), NOT_TAKEN.items())
def test_a_drug_that_is_only_weighed_or_refused_is_not_taken(medications, text, expected):
    assert statuses(medications(text)) == expected


@pytest.mark.parametrize(("text", "expected"), TAKEN.items())
def test_a_denial_or_a_condition_nearby_leaves_a_drug_taken(medications, text, expected):
    assert statuses(medications(text)) == expected


@pytest.mark.parametrize(("text", "expected"), CHANGED.items())
def test_the_last_thing_done_with_a_drug_counts(medications, text, expected):
    assert statuses(medications(text)) == expected


@pytest.mark.parametrize(("text", "expected"), ALLERGIES.items())
def test_an_allergy_is_told_from_its_treatment(medications, text, expected):
    assert statuses(medications(text)) == expected


@pytest.mark.parametrize(("text", "expected"), SHORTHAND.items())
def test_shorthand_minerals_and_misspellings_are_found(medications, text, expected):
    assert statuses(medications(text)) == expected


@pytest.mark.parametrize("text", LOOK_ALIKES)
def test_a_result_or_a_look_alike_is_no_medication(medications, text):
    assert medications(text) == {}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("HOSPITAL COURSE: She was given Augmentin.", "given"),
        ("HPI: She was given Augmentin.\nPLAN: Rest.", "stopped"),
        ("HPI: Sore ear.\nPLAN: She was given Augmentin.", "taking"),
        ("HOME MEDICATIONS: Augmentin.\nDISCHARGE MEDICATIONS: Resume home medications, and Colace.", "taking"),
        ("Please stop taking:\n- Augmentin\n\nPlease start:\n- Keflex", "stopped"),
        ("She takes Augmentin. Antibiotics were stopped.", "stopped"),
        ("MEDICATIONS: Augmentin.,DRUG ALLERGIES: None.", "taking"),
    ],
)
def test_the_same_words_count_by_their_place(medications, text, expected):
    assert medications(text)["amoxicillin"].status == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("She takes warfarin.", True),
        ("On chronic Bactrim prophylaxis.", True),
        ("Discharged on Keflex 500 mg QID.", False),
        ("Prednisone 40 mg daily for 5 days.", False),
        ("Ibuprofen as needed.", False),
        ("Warfarin was stopped.", False),
    ],
)
def test_a_short_course_is_not_long_term(medications, text, expected):
    assert {found.long_term for found in medications(text).values()} == {expected}


def test_a_drugs_mentions_agree_with_its_status(vocabulary):
    mentions = read(SUMMARY, vocabulary).drugs
    said = {
        name: {(one.assertion, one.time) for one in mentions if one.name == name} for name in ("warfarin", "apixaban")
    }
    assert said == {"warfarin": {("present", "past")}, "apixaban": {("present", "current")}}
    assert next(one for one in mentions if one.name == "metoprolol").wider == {"beta blocker", "antihypertensive"}


def test_any_run_of_words_gives_rows_that_quote_the_note(vocabulary):
    words = [*SUMMARY.split(" "), *" ".join([*CHANGED, *DOSES, *NOT_TAKEN]).split(), "\n", ":", "/", "(", "٣", "²"]
    chance = random.Random(7)
    for _ in range(400):
        text = " ".join(chance.choices(words, k=chance.choice([1, 3, 12, 40, 300])))
        reading = read(text, vocabulary)
        assert sorted(found.name for found in reading.medications) == sorted({one.name for one in reading.drugs})
        for found in reading.medications:
            assert text[found.mention.start : found.mention.end] == found.mention.text
            is_current = (found.mention.assertion, found.mention.time) == ("present", "current")
            assert is_current == (found.status in ("taking", "given"))


def dosing(medication):
    dose = None if medication.dose is None else f"{medication.dose:g}"
    parts = dose, medication.unit, medication.route, medication.frequency, medication.as_needed and "PRN"
    return " ".join(filter(None, parts))


def test_a_discharge_summary_is_settled_by_its_list(medications):
    assert {name: (found.status, dosing(found)) for name, found in medications(SUMMARY).items()} == {
        "penicillin": ("allergy", ""),
        "oxycodone": ("allergy", ""),
        "acetaminophen": ("taking", "650 mg oral every 6 hours PRN"),
        "warfarin": ("stopped", "4 mg oral once daily"),
        "azithromycin": ("stopped", ""),
        "furosemide": ("given", "80 mg intravenous"),
        "cefazolin": ("not_taken", ""),
        "heparin": ("given", ""),
        "spironolactone": ("not_taken", ""),
        "metoprolol": ("taking", "100 mg oral once daily"),
        "losartan": ("stopped", "50 mg oral once daily"),
        "ferrous sulfate": ("stopped", "325 mg oral once daily"),
        "apixaban": ("taking", "2.5 mg oral twice daily"),
        "ibuprofen": ("not_taken", ""),
        "insulin lispro": ("taking", "4 units three times daily"),
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Plan:\n- hold home Januvia, glipizide", "stopped sitagliptin, glipizide"),
        ("AKI - stop naproxen", "stopped naproxen"),
        ("Lasix - hold, Coreg 25 BID", "stopped furosemide; taking carvedilol"),
        ("Plan:\n- hold Coreg for HR < 55", "taking carvedilol"),
        ("Plan:\n- hold off on heparin", "not_taken heparin"),
        ("Started Cipro 4 days ago.\nPlan:\n- stop Cipro", "stopped ciprofloxacin"),
        (
            "On valsartan and eplerenone. Weak. Dry. Tired. Pale. Continue Lipitor, hold ARB/MRA.",
            "stopped valsartan, eplerenone; taking atorvastatin",
        ),
        (
            "On Flovent. Better. Alert. Eating. Walking. Continue Lipitor, stop steroids.",
            "taking fluticasone, atorvastatin",
        ),
        ("On eplerenone. Stop aspirin and get an MRA of the neck.", "taking eplerenone; stopped aspirin"),
        ("Admitted after failing oral doxycycline.", "stopped doxycycline"),
        ("Takes Evista, advised to stop because of clots.", "stopped raloxifene"),
        ("Takes Evista, advised to stop smoking.", "taking raloxifene"),
        ("Was prescribed Lyrica but could not get it filled.", "not_taken pregabalin"),
        ("Plan: repleted with KCl 40 mEq.", "given potassium chloride"),
        ("Hospital Course: He was started on Lovenox for DVT prophylaxis.", "given enoxaparin"),
        ("Hospital Course: He was discharged on Lovenox for DVT prophylaxis.", "taking enoxaparin"),
        ("Impression: The rate was slowed with IV metoprolol, and he converted to sinus rhythm.", "given metoprolol"),
        ("Desires Nexplanon.", "not_taken etonogestrel"),
        ("Will probably start Jardiance.", "not_taken empagliflozin"),
        ("Likely cellulitis, start Keflex.", "taking cephalexin"),
        ("Dad is alternating Motrin and Tylenol.", "taking ibuprofen, acetaminophen"),
        ("Mother takes Coumadin.", "not_taken warfarin"),
        ("Start Zoloft 25, Lexapro if no better.", "taking sertraline; not_taken escitalopram"),
        ("Start Zoloft or Lexapro if no better.", "not_taken sertraline, escitalopram"),
        ("Shingrix today, refuses flu shot.", "given zoster vaccine; not_taken influenza vaccine"),
        ("Carries an EpiPen.", "taking epinephrine"),
        ("EpiPen was given in the ED.", "given epinephrine"),
        ("Her reaction was to Cipro, which was used for cystitis.", "allergy ciprofloxacin"),
    ],
)
def test_an_order_in_shorthand_is_told_from_its_near_misses(medications, text, expected):
    assert statuses(medications(text)) == expected
