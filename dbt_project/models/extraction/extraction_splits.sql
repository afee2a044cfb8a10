select
    'patient' as design,
    0 as fold,
    note_id,
    patient_id,
    split
from {{ ref('extraction_cohort') }}
{% if var('extraction').evaluate %}
    qualify split = 'train'
        or row_number() over (partition by split order by {{ shuffled('note_id', 'evaluate') }}, note_id)
        <= {{ var('extraction').evaluate }}
{% endif %}
order by note_id
