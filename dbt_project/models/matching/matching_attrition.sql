{% set settings = var('matching') %}

with rules (step, rule) as (
    values
        (0, 'Judgements'),
        (1, 'Names a known patient'),
        (2, 'Names a known, readable trial')
        {% if settings.max_pairs %}, (3, 'Is one of {{ settings.max_pairs }} pairs drawn'){% endif %}
)

select
    step,
    rule,
    count(*) filter (where failed_step = step) as removed,
    count(*) filter (where failed_step is null or failed_step > step) as remaining
from rules
cross join {{ ref('matching_judgements') }}
group by all
order by step
