{# Only a hash of each text is kept, since the notes may be all of MIMIC. #}
with notes as (
    {% if var('jargon').notes == 'jargon_raw_notes' %}
        select note_id, patient_id, "group", split, text
        from {{ source('landing', 'jargon_raw_notes') }}
    {% else %}
        select note_id, subject_id as patient_id, null::varchar as "group", null::varchar as split, text
        from {{ source('landing', 'mimic_raw_discharge') }}
    {% endif %}
)

select
    note_id,
    coalesce(patient_id, note_id) as patient_id,
    "group",
    split,
    {{ text_hash('text') }} as text_hash,
    note_id in (select note_id from {{ source('landing', 'jargon_raw_terms') }}) as labelled
from notes
