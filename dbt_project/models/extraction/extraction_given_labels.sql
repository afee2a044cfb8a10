with notes as (
    select note_id from {{ source('landing', 'extraction_raw_notes') }}
),

lookalikes as (
    select
        ltrim(lower(note_id), '0') as bare_id,
        min(note_id) as lookalike
    from notes
    group by bare_id
)

select
    labels.note_id,
    kind,
    case
        when kind = 'medication' or code is null then null
        when system in ('icd9', 'icd10') then {{ code_system('kind', 'system[4:]') }}
        else system
    end as system,
    if(kind = 'medication', null, {{ normal_code('code') }}) as code,
    if(kind = 'medication', regexp_replace(lower(name), '\s+', ' ', 'g'), name) as name,
    notes.note_id is not null as has_note,
    lookalike
from {{ source('landing', 'extraction_raw_labels') }} as labels
left join notes on labels.note_id = notes.note_id
left join lookalikes on ltrim(lower(labels.note_id), '0') = lookalikes.bare_id
