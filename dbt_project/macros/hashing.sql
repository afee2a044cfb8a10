{# A whole number that depends on the id alone, so new data never moves it. Each purpose shuffles differently. #}
{% macro shuffled(id, purpose) -%}
    ('0x' || substr(md5('{{ purpose }}:' || {{ id }}), 1, 12))::bigint
{%- endmacro %}

{# 60% train, 20% validation, 20% test. #}
{% macro hashed_split(id) -%}
    ['train', 'train', 'train', 'validation', 'test'][{{ shuffled(id, 'split') }} % 5 + 1]
{%- endmacro %}
