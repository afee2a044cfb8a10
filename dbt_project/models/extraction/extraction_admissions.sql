{% set settings = var('extraction') %}

with summaries as (
    -- An admission gives one note, its last discharge summary, so that no label is counted twice.
    select
        admission_id,
        first(note_id order by note_seq desc nulls last, note_id desc) as note_id
    from {{ ref('mimic_notes') }}
    where note_type = 'DS'
    group by admission_id
),

counts as (
    select
        admission_id,
        count_if(kind = 'diagnosis') as diagnoses,
        count_if(kind = 'procedure') as procedures,
        count_if(kind = 'medication') as medications
    from {{ ref('extraction_admission_labels') }}
    group by admission_id
),

ruled as (
    select
        admission_id,
        patient_id,
        note_id,
        case
            when note_id is null then 1
            when coalesce(least(diagnoses, procedures, medications), 0) = 0 then 2
            {% for kind in ['diagnoses', 'procedures', 'medications'] %}
                when {{ kind }} not between {{ settings[kind] | join(' and ') }} then {{ 2 + loop.index }}
            {% endfor %}
        end as failed_step
    from {{ ref('mimic_admissions') }}
    left join summaries using (admission_id)
    left join counts using (admission_id)
)

select
    admission_id,
    patient_id,
    note_id,
    {% if settings.max_patients %}
        coalesce(failed_step, if(
            dense_rank() over (partition by failed_step order by {{ shuffled('patient_id', 'cap') }}, patient_id)
            > {{ settings.max_patients }}, 6, null
        )) as failed_step
    {% else %}
        failed_step
    {% endif %}
from ruled
