{# Counts for each row of a `rules (step, rule)` CTE, from a table that gives each unit's `failed_step`. #}
{% macro attrition(units) -%}
    select
        step,
        rule,
        count(*) filter (where failed_step = step) as removed,
        count(*) filter (where failed_step is null or failed_step > step) as remaining
    from rules
    cross join {{ units }}
    group by all
    order by step
{%- endmacro %}
