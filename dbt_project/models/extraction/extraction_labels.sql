{% if var('extraction').own %}

select
    note_id,
    kind,
    system,
    code,
    min(name) as name
from {{ ref('extraction_given_labels') }}
where has_note
group by note_id, kind, system, code, if(code is null, lower(name), null)
order by all

{% else %}

select
    note_id,
    kind,
    system,
    code,
    coalesce(name, title) as name
from {{ ref('extraction_cohort') }}
inner join {{ ref('extraction_admission_labels') }} using (admission_id)
-- V140 is a penicillin allergy in ICD-9 and a cycling accident in ICD-10.
left join {{ ref('mimic_titles') }} using (system, code)
where not is_rare

{% endif %}
