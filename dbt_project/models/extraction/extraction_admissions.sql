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
        count_if(kind = 'medication') as medications,
        count_if(not is_rare) as kept_labels
    from {{ ref('extraction_admission_labels') }}
    group by admission_id
),

described as (
    select
        admission_id,
        patient_id,
        note_id,
        {{ 'split' if settings.split_file else hashed_split('patient_id') }} as split,
        coalesce(columns(['diagnoses', 'procedures', 'medications', 'kept_labels']), 0),
        coalesce(diagnoses + procedures > 0, false) as is_billed
    from {{ ref('mimic_admissions') }}
    left join summaries using (admission_id)
    left join counts using (admission_id)
    {% if settings.split_file %}
        left join {{ ref('extraction_given_split') }} using (admission_id)
    {% endif %}
),

ruled as (
    select
        admission_id,
        patient_id,
        note_id,
        split,
        is_billed,
        medications > 0 as has_orders,
        case
            {% for rule in extraction_rules() if 'holds' in rule %}
                when not ({{ rule.holds }}) then '{{ rule.name }}'
            {% endfor %}
        end as excluded_by
    from described
)

{% if settings.max_patients %}
    select * replace (
        coalesce(excluded_by, if(
            dense_rank() over (partition by excluded_by order by {{ shuffled('patient_id', 'cap') }}, patient_id)
            > {{ settings.max_patients }}, 'max_patients', null
        )) as excluded_by
    )
{% else %}
    select *
{% endif %}
from ruled
