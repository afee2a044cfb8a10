{# Lower case, with one space for each run of anything but letters and digits. #}
{% macro bare_words(text) -%}
    trim(regexp_replace(lower({{ text }}), '[^\pL\pN]+', ' ', 'g'))
{%- endmacro %}

{# The same for two texts that differ only in case and white space. #}
{% macro text_hash(text) -%}
    md5(translate(lower({{ text }}), chr(9) || chr(10) || chr(13) || ' ', ''))
{%- endmacro %}
