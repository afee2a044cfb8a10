{% set most = var('matching').max_pairs %}
{% set rules = [
    {'name': 'all', 'rule': 'Judgements'},
    {'name': 'patient', 'rule': 'Names a known patient'},
    {'name': 'trial', 'rule': 'Names a known, readable trial'},
] %}
{% if most %}
    {% do rules.append({'name': 'max_pairs', 'rule': 'Is one of %d pairs drawn' % most}) %}
{% endif %}

{{ attrition(ref('matching_judgements'), rules) }}
