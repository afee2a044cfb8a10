{% set settings = var('jargon') %}

with notes as (
    select
        *,
        bool_or(split is not null) over () as given,
        bool_or(split is not distinct from 'validation') over () as validation_given,
        bool_or(teacher_example) over (partition by patient_id) as taught_from
    from {{ ref('jargon_cohort') }}
),

scored as (
    select
        *,
        -- With few patients a fifth can be empty, and then it makes no fold.
        dense_rank() over (order by fifth) - 1 as own_fold,
        count(distinct fifth) over () as folds,
        dense_rank() over (partition by fifth order by {{ shuffled('patient_id', 'validation') }}) as place_in_fold
    from notes
    where not taught_from
),

folds as (
    select range as fold from range({{ settings.folds }})
)

select
    'patient' as design,
    fold,
    note_id,
    patient_id,
    case
        when given and split in ('validation', 'test') then split
        when given then if(not validation_given and own_fold = 0, 'validation', 'train')
        {% if settings.protocol == 'paper' %}
            when own_fold != fold then 'test'
            when place_in_fold % 5 = 1 then 'validation'
        {% else %}
            when own_fold = fold then 'test'
            when own_fold = (fold + 1) % folds then 'validation'
        {% endif %}
        else 'train'
    end as split
from scored
inner join folds on fold < if(given, 1, folds)
union all
-- The teacher's examples shape every fold's labels, so their patients are never scored.
select 'patient', fold, note_id, patient_id, 'train'
from notes
inner join folds on fold < (select max(folds) from scored)
where taught_from
order by fold, note_id
