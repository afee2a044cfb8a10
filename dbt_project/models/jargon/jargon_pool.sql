{% set settings = var('jargon') %}

with offered as (
    select
        note_id,
        coalesce({{ 'subject_id' if settings.pool == 'mimic_raw_discharge' else 'patient_id' }}, note_id) as patient_id,
        {{ text_hash('text') }} as text_hash
    from {{ source('landing', settings.pool) }}
    where regexp_matches(text, '[\pL\pN]')
),

scored as (
    select * from {{ ref('jargon_notes') }}
    where labelled or split in ('validation', 'test')
),

drawn as (
    -- No note that is scored in any fold reaches a teacher: not as a copy, and not through its patient's other notes.
    select
        note_id,
        {{ shuffled('note_id', 'pool') }} as draw
    from offered
    where patient_id not in (select patient_id from scored) and text_hash not in (select text_hash from scored)
    qualify row_number() over (partition by text_hash order by draw, note_id) = 1
    order by draw, note_id
    limit {{ settings.pool_size }}
)

select
    note_id,
    text
from drawn
inner join {{ source('landing', settings.pool) }} using (note_id)
order by draw, note_id
