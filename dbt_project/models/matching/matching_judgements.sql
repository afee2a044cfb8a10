{% set settings = var('matching') %}

with given as (
    select * from {{ source('landing', 'matching_raw_judgements') }}
    -- Only n2c2 comes with a split of its own.
    union all by name
    select null::varchar as split where false
),

judged as (
    select
        patient_id,
        trial_id,
        coalesce(collection, 'all') as collection,
        label,
        split as given_split,
        patient_id in (select patient_id from {{ ref('matching_patients') }}) as has_patient,
        trial_id in (select trial_id from {{ source('landing', 'matching_raw_trials') }}) as has_trial
    from given
),

drawn as (
    select
        *,
        row_number() over (
            partition by collection, has_patient and has_trial
            order by {{ shuffled("patient_id || ':' || trial_id", 'pairs') }}
        ) as turn
    from judged
)

select
    * exclude (turn),
    label in ('eligible', 'potential') as positive,
    case label when 'eligible' then 2 when 'irrelevant' then 0 else 1 end as grade,
    case
        when not has_patient then 'patient'
        when not has_trial then 'trial'
        {% if settings.max_pairs %}
            -- Collections take turns, so that a small subset holds as much of each.
            when row_number() over (partition by has_patient and has_trial order by turn, collection)
                > {{ settings.max_pairs }} then 'max_pairs'
        {% endif %}
    end as excluded_by
from drawn
order by patient_id, trial_id
