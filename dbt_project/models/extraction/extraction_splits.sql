select
    'patient' as design,
    0 as fold,
    note_id,
    patient_id,
    split
from {{ ref('extraction_cohort') }}
{% if var('extraction').evaluate %}
qualify case split
    {% for split, most in var('extraction').evaluate.items() %}
        when '{{ split }}'
            then row_number() over (partition by split order by {{ shuffled('note_id', 'evaluate') }}, note_id) <= {{ most }}
    {% endfor %}
    else true
end
{% endif %}
order by note_id
