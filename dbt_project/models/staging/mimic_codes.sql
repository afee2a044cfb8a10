with billed as (
    select 'diagnosis' as kind, * from {{ source('landing', 'mimic_raw_diagnoses_icd') }}
    union all
    select 'procedure' as kind, * from {{ source('landing', 'mimic_raw_procedures_icd') }}
)

select
    hadm_id as admission_id,
    kind,
    {{ code_system('kind', 'icd_version') }} as system,
    {{ normal_code('icd_code') }} as code
from billed
