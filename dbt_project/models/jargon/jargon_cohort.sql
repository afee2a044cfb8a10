{% set settings = var('jargon') %}

with labelled as (
    select * from {{ ref('jargon_notes') }}
    where labelled
    -- A copy of a note under another patient could be trained on and then tested.
    qualify row_number() over (partition by text_hash order by note_id) = 1
),

-- The first in the terms table, so that rows added later leave the teacher's paid answers valid.
examples as (
    select note_id
    from {{ ref('jargon_given_terms') }}
    where note_id in (select note_id from labelled) and not exists (select 1 from labelled where split is not null)
    group by note_id
    order by min(place)
    limit {{ 2 if settings.get('prompted_teacher') and settings.folds > 1 else 0 }}
)

select
    note_id,
    patient_id,
    "group",
    coalesce(split, min(split) over (partition by patient_id)) as split,
    {{ shuffled('patient_id', 'fold') }} % 5 as fifth,
    count(distinct patient_id) over () as patients,
    note_id in (select note_id from examples) as teacher_example
from labelled
order by note_id
