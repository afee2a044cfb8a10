with entries as (
    select 'diagnosis' as kind, * from {{ source('landing', 'mimic_raw_d_icd_diagnoses') }}
    union all
    select 'procedure' as kind, * from {{ source('landing', 'mimic_raw_d_icd_procedures') }}
)

select
    {{ code_system('kind', 'icd_version') }} as system,
    {{ normal_code('icd_code') }} as code,
    min(long_title) as title
from entries
group by all
