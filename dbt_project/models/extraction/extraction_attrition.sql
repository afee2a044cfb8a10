{% set settings = var('extraction') %}
{% if settings.own %}

select
    0 as step,
    'Notes given' as rule,
    0::bigint as removed,
    count(*) as remaining
from {{ ref('extraction_cohort') }}

{% else %}

with rules (step, rule) as (
    values
        (0, 'Admissions'),
        (1, 'Has a discharge summary'),
        (2, 'Has diagnoses, procedures and medications')
        {% for kind in ['diagnoses', 'procedures', 'medications'] %}
            , ({{ 2 + loop.index }}, 'Has {{ settings[kind] | join(" to ") }} {{ kind }}')
        {% endfor %}
        {% if settings.max_patients %}, (6, 'Is of one of {{ settings.max_patients }} patients drawn'){% endif %}
)

{{ attrition(ref('extraction_admissions')) }}

{% endif %}
