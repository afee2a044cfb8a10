import pytest

DOSES = {
    "Started osimertinib 3/2023.": "",
    "Incr Lasix 40 -> 80 daily": "80 once daily",
    "Lasix 40 mg daily → 80 mg BID": "80 mg twice daily",
    "Prednisone 40 -> 30 -> 20 mg": "",
    "Plavix 300 x1, then 75 daily": "75 once daily",
    "Ozempic 0.25 mg weekly x4 then 0.5 mg": "0.25 mg weekly",
    "Began ramipril 2.5 mg daily. Work up to a target dose of ramipril 10 mg daily.": "2.5 mg once daily",
    "Ramipril 2.5 mg daily, goal 10 mg": "2.5 mg once daily",
    "He is on a target dose of ramipril 10 mg daily.": "10 mg once daily",
    "2L: docetaxel weekly": "weekly",
    "Lupron 22.5 mg q3mo": "22.5 mg every 3 months",
    "Keytruda 200 mg q3 week": "200 mg every 3 weeks",
    "Plavix 600 mg load then 75 mg daily": "75 mg once daily",
    "Tacrolimus 3 mg AM / 2 mg PM": "twice daily",
    "Torsemide 20 mg daily, extra 20 mg prn": "20 mg once daily",
    "Tylenol extra strength 500 mg": "500 mg",
    "Insulin lispro 1 unit per 10 g carbs": "",
    "Sumatriptan 2 days/wk": "2 days a week",
    "Tamsulosin 0.4.": "0.4",
    "Gabapentin 300 mg TID, increase to 600 mg TID.": "600 mg three times daily",
    "Insulin glargine 22 units subcutaneously at bedtime.": "22 units subcutaneous at bedtime",
    "Vitamin D 50,000 units weekly.": "50000 units weekly",
    "Takes 81 mg of aspirin every morning.": "81 mg once daily",
    "Lovenox 1 mg/kg SC q12h.": "1 mg/kg subcutaneous every 12 hours",
    "Latanoprost 0.005% 1 DROP BOTH EYES QHS": "1 drops ophthalmic at bedtime",
    "Prednisone was tapered from 40 to 20 mg daily.": "20 mg once daily",
    "Decrease metoprolol to 12.5 mg b.i.d. from 25 mg b.i.d.": "12.5 mg twice daily",
    "Versed 2 mg and 50 mcg fentanyl IV.": "2 mg; 50 mcg intravenous",
    "Amoxicillin 400 mg/5 mL, 5 mL by mouth two times a day for 10 days.": "5 mL oral twice daily",
    "Sacubitril-Valsartan (24mg-26mg) 1 TAB PO BID": "24 mg oral twice daily; 26 mg oral twice daily",
    "Ozempic 0.5 mg injected once weekly.": "0.5 mg weekly",
    "Synthroid .125 mg daily, KCl 20 mEq BID.": "0.125 mg once daily; 20 mEq twice daily",
    "He takes metformin 500 mg two tablets twice daily with meals.": "1000 mg twice daily",
    "Zofran 4 mg IV every eight hours as needed for nausea.": "4 mg intravenous every 8 hours PRN",
    "Atorvastatin 80 mg nightly.": "80 mg at bedtime",
    "Alendronate 70 mg every Sunday.": "70 mg weekly",
    "Nitroglycerin 0.4 mg under the tongue as needed for chest pain.": "0.4 mg sublingual PRN",
    "B12 1,000 mcg IM monthly.": "1000 mcg intramuscular monthly",
    "Her Lantus dose was lowered from 30 units to 24 units at night.": "24 units at bedtime",
    "Vancomycin 1.25 g IV q12h through 3/14.": "1.25 g intravenous every 12 hours",
    "She was given two puffs of albuterol.": "2 puffs inhaled",
    "Hydrocortisone 1% cream applied to the arms twice daily.": "topical twice daily",
    "Keflex 500mg QID x7d.": "500 mg four times daily",
    "Take ibuprofen 600 mg every 6 hours and Tylenol 1000 mg every 8 hours if needed.": (
        "600 mg every 6 hours; 1000 mg every 8 hours PRN"
    ),
    "Eliquis five milligrams twice a day.": "5 mg twice daily",
    "Lactulose 30 mL PO TID, titrate to 3 BMs.": "30 mL oral three times daily",
    "He takes half a tablet of atenolol 50 mg daily.": "25 mg once daily",
    "We doubled the Lasix to 80 mg daily.": "80 mg once daily",
    "Furosemide 40 mg in the morning and 20 mg in the evening.": "twice daily",
    "Furosemide 40 mg in the morning and 40 mg in the evening.": "40 mg twice daily",
    "Lisinopril (Zestril) 10 mg tablet. Take 1 tablet by mouth daily.": "10 mg oral once daily",
    "Amlodipine, 5 mg, by mouth, once daily.": "5 mg oral once daily",
    "Prednisone 10 mg every other day.": "10 mg every other day",
    "Carvedilol 6.25 mg orally twice per day.": "6.25 mg oral twice daily",
    "Tramadol 50 mg q6h prn.": "50 mg every 6 hours PRN",
    "Heparin 5,000 units subcutaneously every 8 hours.": "5000 units subcutaneous every 8 hours",
    "He was started on 0.4 mg of tamsulosin at night.": "0.4 mg at bedtime",
    "Flovent 110 mcg 2 puffs BID.": "2 puffs inhaled twice daily",
    "Reduce gabapentin from 600 mg three times a day to 300 mg at bedtime.": "300 mg at bedtime",
    "Humira 40 mg subcutaneous every 2 weeks.": "40 mg subcutaneous every 2 weeks",
    "Levothyroxine was raised to 100 micrograms each morning.": "100 mcg once daily",
    "A 500-mg dose of azithromycin was given intravenously.": "500 mg intravenous",
    "K-Dur 20 mEq, two tablets daily.": "40 mEq once daily",
    "Fentanyl patch 25 mcg/hr q72h.": "25 mcg/hour transdermal every 72 hours",
    "She takes Lasix, which was recently increased to 60 mg twice daily.": "60 mg twice daily",
    "Prednisone 5 mg daily (previously 10 mg).": "5 mg once daily",
    "Tylenol as needed.": "PRN",
    "Continue warfarin 5 mg daily, goal INR 2-3.": "5 mg once daily",
    "Colace 100 mg twice daily while taking oxycodone 5 mg every four hours as needed.": (
        "100 mg twice daily; 5 mg every 4 hours PRN"
    ),
}


def dosing(medication):
    dose = None if medication.dose is None else f"{medication.dose:g}"
    parts = dose, medication.unit, medication.route, medication.frequency, medication.as_needed and "PRN"
    return " ".join(filter(None, parts))


@pytest.mark.parametrize(("text", "expected"), DOSES.items())
def test_a_dose_is_the_amount_taken_at_one_time(medications, text, expected):
    assert "; ".join(map(dosing, medications(text).values())) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Percocet 5/325 mg q6h", {"oxycodone": "5 mg every 6 hours", "acetaminophen": "325 mg every 6 hours"}),
        ("Augmentin 875 mg BID", {"amoxicillin": "875 mg twice daily", "clavulanate": "twice daily"}),
        ("On bisoprolol 2 . 5 mg 12 h .", {"bisoprolol": "2.5 mg every 12 hours"}),
        ("Injected 10 cc of 1% lidocaine with 1:100,000 epinephrine.", {"lidocaine": "10 mL", "epinephrine": ""}),
        ("Lasix was held as creatinine rose to 2.1 mg/dL.", {"furosemide": ""}),
        ("Got Lasix 80 mg IV. Will go home on Lasix.", {"furosemide": ""}),
    ],
)
def test_a_number_goes_to_its_own_drug(medications, text, expected):
    assert {name: dosing(medication) for name, medication in medications(text).items()} == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Got Reglan 10 IV, Mg 1g IV.", "10 intravenous"),
        ("Kenalog injection 11/14", ""),
        ("Give insulin at 0600.", ""),
        ("Ativan 1-2 q6h", "1 every 6 hours"),
        ("Cefdinir 14 mg/kg/day divided BID", "twice daily"),
        ("Refilled tramadol 90 tablets.", ""),
        ("Methotrexate 8 tablets weekly", "8 tablets weekly"),
        ("Zoloft 50 mg one and a half daily", "75 mg once daily"),
        ("Lasix 40 IV, daily weights", "40 intravenous"),
        ("Lasix 40 mg, daily for edema", "40 mg once daily"),
        ("Carafate 1 g with meals and at bedtime", "1 g four times daily"),
    ],
)
def test_a_date_a_supply_or_the_next_order_is_no_part_of_a_dose(medications, text, expected):
    assert dosing(next(iter(medications(text).values()))) == expected
