{% set settings = var('matching') %}

with rules (step, rule) as (
    values
        (0, 'Judgements'),
        (1, 'Names a known patient'),
        (2, 'Names a known, readable trial')
        {% if settings.max_pairs %}, (3, 'Is one of {{ settings.max_pairs }} pairs drawn'){% endif %}
)

{{ attrition(ref('matching_judgements')) }}
