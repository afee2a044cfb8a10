{# A cohort is cut by a list of rules. Each has a `name` and, for the report, a `rule` in words. The first only names the units. #}

{# How many units each rule removed, from a table whose `excluded_by` names the first rule that a unit fails. #}
{% macro attrition(units, rules) -%}
    with rules (step, name, rule) as (
        values
        {% for one in rules %}
            ({{ loop.index0 }}, '{{ one.name }}', '{{ one.rule }}'){{ ',' if not loop.last }}
        {% endfor %}
    ),

    removals as (
        select
            excluded_by as name,
            count(*) as removed
        from {{ units }}
        group by excluded_by
    )

    select
        step,
        name,
        rule,
        coalesce(removed, 0) as removed,
        ((select count(*) from {{ units }}) - sum(coalesce(removed, 0)) over (order by step))::bigint as remaining
    from rules
    left join removals using (name)
    order by step
{%- endmacro %}
