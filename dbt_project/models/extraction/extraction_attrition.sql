{% if var('extraction').own %}

select
    0 as step,
    'all' as name,
    'Notes given' as rule,
    0::bigint as removed,
    count(*) as remaining
from {{ ref('extraction_cohort') }}

{% else %}

{{ attrition(ref('extraction_admissions'), extraction_rules()) }}

{% endif %}
