select distinct
    hadm_id as admission_id,
    subject_id as patient_id,
    try_cast(admittime as timestamp) as admitted_at,
    try_cast(dischtime as timestamp) as discharged_at
from {{ source('landing', 'mimic_raw_admissions') }}
