select trial_id, count(*) as patients
from {{ ref('matching_pairs') }}
where label is not null
group by all
order by patients desc, count(*) filter (where positive) desc, trial_id
limit {{ var('matching').target_trials }}
