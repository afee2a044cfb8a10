with judged as (
    select patient_id, trial_id, collection, label, positive, grade
    from {{ ref('matching_judgements') }}
    where excluded_by is null
)

select * from judged
{% if var('matching').full_pool %}
    union all by name
    select patient_id, trial_id, collection
    from (select patient_id, min(collection) as collection from judged group by all)
    cross join (select trial_id from {{ source('landing', 'matching_raw_trials') }})
    anti join {{ ref('matching_judgements') }} using (patient_id, trial_id)
{% endif %}
order by patient_id, trial_id
