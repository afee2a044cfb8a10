select
    note_id,
    hadm_id as admission_id,
    subject_id as patient_id,
    upper(note_type) as note_type,
    note_seq::bigint as note_seq,
    try_cast(charttime as timestamp) as charted_at
from {{ source('landing', 'mimic_raw_discharge') }}
