{# The rules of the MIMIC cohort, in order. `holds` is a condition on the columns of `extraction_admissions`. #}
{% macro extraction_rules() %}
    {% set settings = var('extraction') %}
    {% set rules = [
        {'name': 'all', 'rule': 'Admissions'},
        {'name': 'summary', 'rule': 'Has a discharge summary', 'holds': 'note_id is not null'},
    ] %}
    {% if settings.icd_version %}
        {% do rules.append({
            'name': 'icd_version', 'rule': 'Has an ICD-%d code' % settings.icd_version, 'holds': 'is_billed',
        }) %}
    {% endif %}
    {% if settings.protocol == 'paper' %}
        {% do rules.append({
            'name': 'all_kinds',
            'rule': 'Has diagnoses, procedures and medications',
            'holds': 'least(diagnoses, procedures, medications) > 0',
        }) %}
    {% endif %}
    {% for kind in ['diagnoses', 'procedures', 'medications'] if kind in settings.ranges %}
        {% set least, most = settings.ranges[kind] %}
        {% do rules.append({
            'name': kind,
            'rule': 'Has %d to %d %s' % (least, most, kind),
            'holds': '%s between %d and %d' % (kind, least, most),
        }) %}
    {% endfor %}
    {% if settings.min_code_count %}
        {% do rules.append({
            'name': 'common_code',
            'rule': 'Has a code that is seen at least %d times' % settings.min_code_count,
            'holds': 'kept_labels > 0',
        }) %}
    {% endif %}
    {% if settings.split_file %}
        {% do rules.append({'name': 'split_file', 'rule': 'Is in the split file', 'holds': 'split is not null'}) %}
    {% endif %}
    {% if settings.max_patients %}
        {% do rules.append({'name': 'max_patients', 'rule': 'Is of one of %d patients drawn' % settings.max_patients}) %}
    {% endif %}
    {{ return(rules) }}
{% endmacro %}
