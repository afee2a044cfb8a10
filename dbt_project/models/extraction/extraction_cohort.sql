{% if var('extraction').own %}

with notes as (
    select
        note_id,
        coalesce(patient_id, note_id) as patient_id,
        split
    from {{ source('landing', 'extraction_raw_notes') }}
),

placed as (
    select
        note_id,
        patient_id,
        coalesce(split, min(split) over (partition by patient_id), {{ hashed_split('patient_id') }}) as split,
        bool_or(split = 'train') over () and not bool_or(split = 'validation') over () as lacks_validation
    from notes
)

select
    note_id,
    patient_id,
    -- A champion is chosen on validation notes, so where a table names none, a fifth of its training patients serve.
    if(lacks_validation and split = 'train' and {{ hashed_split('patient_id') }} = 'validation', 'validation', split) as split
from placed
order by note_id

{% else %}

select
    note_id,
    patient_id,
    split,
    admission_id,
    is_billed,
    has_orders
from {{ ref('extraction_admissions') }}
where excluded_by is null
order by note_id

{% endif %}
