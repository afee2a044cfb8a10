{# `E11.9`, `e119` and `E119 ` are one code. Leading zeros count. #}
{% macro normal_code(code) -%}
    upper(replace(replace({{ code }}, '.', ''), ' ', ''))
{%- endmacro %}

{% macro code_system(kind, version) -%}
    'icd' || {{ version }} || if({{ kind }} = 'diagnosis', 'cm', 'pcs')
{%- endmacro %}
