{% set settings = var('matching') %}

with judged as (
    select
        patient_id,
        trial_id,
        coalesce(collection, 'all') as collection,
        label,
        patient_id in (select patient_id from {{ ref('matching_patients') }}) as has_patient,
        trial_id in (select trial_id from {{ source('landing', 'matching_raw_trials') }}) as has_trial
    from {{ source('landing', 'matching_raw_judgements') }}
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
    -- The paper merges TREC's middle grade into its positives, though it means excluded.
    label in ('eligible', 'potential' {% if settings.paper %} , 'excluded' {% endif %}) as positive,
    case label when 'eligible' then 2 when 'irrelevant' then 0 else 1 end as grade,
    case
        when not has_patient then 1
        when not has_trial then 2
        {% if settings.max_pairs %}
            -- Collections take turns, so that a small subset holds as much of each.
            when row_number() over (partition by has_patient and has_trial order by turn, collection)
                > {{ settings.max_pairs }} then 3
        {% endif %}
    end as failed_step
from drawn
order by patient_id, trial_id
