{% set settings = var('matching') %}

with notes as (
    {% if settings.mimic %}
        select patient_id, text, coalesce(charted_at, discharged_at)::date::varchar as date, 'notes' as modality
        from {{ ref('mimic_notes') }}
        inner join (select note_id, text from {{ source('landing', 'mimic_raw_discharge') }}) using (note_id)
        left join (select admission_id, discharged_at from {{ ref('mimic_admissions') }}) using (admission_id)
        where patient_id in (select patient_id from {{ source('landing', 'matching_raw_judgements') }})
        union all by name
        select
            patient_id,
            'Patient: ' || age || '-year-old' || coalesce(' ' || sex, '') || '.' as text,
            date::varchar as date,
            age::varchar as age,
            sex,
            'structured' as modality
        from (
            select
                patient_id,
                max(admitted_at)::date as date,
                -- MIMIC gives the age in one year of each patient's shifted calendar.
                any_value(anchor_age::int - anchor_year::int) + year(max(admitted_at)) as age,
                any_value(case gender when 'F' then 'female' when 'M' then 'male' end) as sex
            from {{ ref('mimic_admissions') }}
            inner join {{ source('landing', 'mimic_raw_patients') }} on patient_id = subject_id
            where patient_id in (select patient_id from {{ source('landing', 'matching_raw_judgements') }})
                {% if settings.as_of %} and admitted_at::date <= '{{ settings.as_of }}' {% endif %}
            group by all
        )
    {% else %}
        select distinct * replace (coalesce(modality, 'notes') as modality)
        from {{ source('landing', 'matching_raw_patients') }}
    {% endif %}
),

structured as (
    select
        patient_id,
        string_agg(
            upper(kind[1]) || kind[2:] || ': ' || name || coalesce(' ' || value || coalesce(' ' || unit, ''), '') || '.',
            chr(10) order by name, value, unit
        ) as text,
        date,
        'structured' as modality
    from {{ ref('matching_records') }}
    group by patient_id, kind, date
)

select
    patient_id,
    text,
    date,
    age,
    sex,
    modality,
    {% if settings.as_of %} '{{ settings.as_of }}' {% else %} null::varchar {% endif %} as as_of
from (select * from notes union all by name select * from structured)
order by patient_id, date, modality, text, age, sex
