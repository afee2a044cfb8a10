{% set settings = var('matching') %}
{% if settings.mimic %}

with admissions as (
    select * from {{ ref('mimic_admissions') }}
    where patient_id in (select patient_id from {{ source('landing', 'matching_raw_judgements') }})
),

coded as (
    select
        patient_id,
        kind,
        -- ICD-9 titles say "without mention of", which denies nothing.
        regexp_replace(title, ',? (without mention of|not stated as) [^,]*', '', 'g') as name,
        discharged_at::date as date
    from {{ ref('mimic_codes') }}
    inner join admissions using (admission_id)
    inner join {{ ref('mimic_titles') }} using (system, code)
),

ordered as (
    select patient_id, 'medication' as kind, lower(trim(drug)) as name, discharged_at::date as date
    from {{ source('landing', 'mimic_raw_prescriptions') }} as orders
    inner join admissions on orders.hadm_id = admissions.admission_id
    -- BASE rows are diluents and containers.
    where drug_type != 'BASE' and drug not ilike '%flush%'
),

measured as (
    select
        subject_id as patient_id,
        'measurement' as kind,
        result_name as name,
        result_value as value,
        chartdate::date as date
    from {{ source('landing', 'mimic_raw_omr') }}
    where subject_id in (select patient_id from admissions)
),

labs as (
    select
        subject_id as patient_id,
        'lab' as kind,
        label as name,
        valuenum as value,
        valueuom as unit,
        charttime::date as date,
        charttime as moment
    from {{ source('landing', 'mimic_raw_labevents') }}
    inner join {{ source('landing', 'mimic_raw_d_labitems') }} using (itemid)
    -- Urine has a creatinine too, and criteria mean the blood's.
    where coalesce(fluid, 'Blood') = 'Blood'
        -- This one is as often venous as arterial.
        and label != 'Oxygen Saturation'
        and valuenum is not null
        and subject_id in (select patient_id from admissions)
),

everything as (
    select * from coded
    union all by name
    select * from ordered
    union all by name
    select * from measured
    union all by name
    select * from labs
)

select patient_id, kind, name, value, unit, date::varchar as date
from everything
where name is not null {% if settings.as_of %} and date <= '{{ settings.as_of }}' {% endif %}
qualify row_number() over (partition by patient_id, kind, name order by date desc, moment desc, value) = 1

{% else %}

select distinct * from {{ source('landing', 'matching_raw_records') }}

{% endif %}
