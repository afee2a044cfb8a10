{% set settings = var('extraction') %}

with candidates as (
    select distinct admission_id
    from {{ ref('mimic_notes') }}
    where note_type = 'DS'
    {% if settings.protocol == 'paper' %}
        -- Half of these have no procedure, and so cannot be in the paper's cohort. Dropping them now spares that work.
        and admission_id in (select admission_id from {{ ref('mimic_codes') }} where kind = 'procedure')
    {% endif %}
),

codes as (
    select distinct admission_id, kind, system, code
    from {{ ref('mimic_codes') }}
    semi join candidates using (admission_id)
    {% if settings.icd_version %}
        where system = {{ code_system('kind', settings.icd_version) }}
    {% endif %}
)

{% if settings.min_code_count %}

-- The benchmark has no medications. It counts a code over all the admissions, before they are split.
select
    *,
    null::varchar as name,
    count(*) over (partition by system, code) < {{ settings.min_code_count }} as is_rare
from codes

{% else %}

, orders as (
    select
        hadm_id as admission_id,
        drug,
        coalesce(drug_type, '') as drug_type
    from {{ source('landing', 'mimic_raw_prescriptions') }}
),

drugs as (
    select distinct admission_id, name
    from orders
    semi join candidates using (admission_id)
    inner join {{ ref('extraction_drug_names') }} using (drug, drug_type)
)

select *, false as is_rare from codes
union all by name
select *, 'medication' as kind, false as is_rare from drugs

{% endif %}
