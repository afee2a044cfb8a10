with labelled as (
    select * from {{ ref('jargon_notes') }}
    where labelled
    -- A copy of a note under another patient could be trained on and then tested.
    qualify row_number() over (partition by text_hash order by note_id) = 1
)

select
    note_id,
    patient_id,
    "group",
    coalesce(split, min(split) over (partition by patient_id)) as split,
    {{ shuffled('patient_id', 'fold') }} % 5 as fifth,
    count(distinct patient_id) over () as patients
from labelled
order by note_id
