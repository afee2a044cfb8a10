{{ config(enabled=var('extraction').split_file) }}
{% set version = var('extraction').icd_version %}

with versions as (
    select
        admission_id,
        bool_or({{ 'system = ' ~ code_system('kind', version) if version else 'true' }}) as is_of_version
    from {{ ref('mimic_codes') }}
    group by admission_id
),

listed as (
    select
        _id as admission_id,
        split
    from {{ source('landing', 'mimic_raw_split') }}
)

select
    admission_id,
    split,
    admission_id in (select admission_id from {{ ref('mimic_admissions') }}) as is_in_mimic,
    is_of_version
from listed
left join versions using (admission_id)
