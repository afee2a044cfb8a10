{# dbt-duckdb's own `external` holds each model as a table before it writes it. This one streams it to its file. #}
{% materialization external, adapter='duckdb' %}
    {% set file = external_location(this, config) %}
    {% call statement('main') %}
        copy (
            {{ compiled_code }}
        ) to '{{ file }}' (format parquet);
        create or replace view {{ this }} as select * from '{{ file }}'
    {% endcall %}
    {% do adapter.commit() %}
    {{ return({'relations': [this.incorporate(type='view')]}) }}
{% endmaterialization %}
