{% set settings = var('matching') %}

with given as (
    select patient_id, min(given_split) as given_split
    from {{ ref('matching_judgements') }}
    where given_split is not null
    group by all
),

pairs as (
    select
        patient_id,
        trial_id,
        given_split,
        label is not null as judged,
        {{ shuffled("patient_id || ':' || trial_id" if settings.paper else 'patient_id', 'split') }} as patient_draw,
        {{ shuffled('trial_id', 'split') }} as trial_draw
    from {{ ref('matching_pairs') }}
    left join given using (patient_id)
),

-- With few patients a fifth can be empty. Each fold validates on the next that is not.
fifths as (
    select fold, coalesce(lead(fold) over (order by fold), min(fold) over ()) as next_fold
    from (select distinct patient_draw % 5 as fold from pairs where judged)
    qualify row_number() over (order by fold) <= {{ settings.folds }}
),

by_patient as (
    select
        'patient' as design,
        fold::varchar as fold,
        patient_id,
        trial_id,
        case patient_draw % 5 when fold then 'test' when next_fold then 'validation' else 'train' end as split
    from pairs
    cross join fifths
    where given_split is null and (judged or split = 'test')
),

-- n2c2's official test patients, with a fifth of its training patients to validate on.
official as (
    select
        'patient' as design,
        '0' as fold,
        patient_id,
        trial_id,
        case
            when given_split = 'test' then 'test'
            when dense_rank() over (partition by given_split order by {{ shuffled('patient_id', 'split') }}) % 5 = 1
                then 'validation'
            else 'train'
        end as split
    from pairs
    where given_split is not null
),

-- A third of the patients with a third of the trials are tested on a fit that saw neither.
by_trial as (
    select
        'trial' as design,
        patient_third || '.' || trial_third as fold,
        patient_id,
        trial_id,
        case
            when patient_draw % 3 = patient_third and trial_draw % 3 = trial_third then 'test'
            when patient_draw % 3 = patient_third or trial_draw % 3 = trial_third then null
            when patient_draw % 4 = 0 then 'validation'
            else 'train'
        end as split
    from pairs
    cross join range(3) as patient_thirds (patient_third)
    cross join range(3) as trial_thirds (trial_third)
    where judged and {{ settings.unseen_trials }}
),

-- At every level the same patients are tested on the target trial; only the training pairs change.
withheld as (
    select
        'withheld_' || share as design,
        targets.trial_id as fold,
        patient_id,
        pairs.trial_id,
        case
            when patient_draw % 10 < 3 then if(pairs.trial_id = targets.trial_id, 'test', null)
            when pairs.trial_id = targets.trial_id and {{ shuffled('patient_id', 'withheld') }} % 100 < share then null
            when patient_draw % 10 < 5 then 'validation'
            else 'train'
        end as split
    from pairs
    cross join {{ ref('matching_targets') }} as targets
    cross join (select unnest({{ settings.withheld }}::int []) as share)
    where judged
)

select * from by_patient
union all
select * from official
union all
select * from (select * from by_trial union all select * from withheld)
where split is not null
qualify count(distinct split) over (partition by design, fold) = 3
order by design, fold, patient_id, trial_id
