{# Stops the run with `message`, an SQL expression that names the row at fault. It must hold no note text. #}
{% test refuses(model, condition, message) %}
    select 1 from {{ model }}
    where case when {{ condition }} then error({{ message }}) else false end
{% endtest %}

{% test unique_together(model, columns) %}
    {% set key = columns | join(', ') %}
    select 1 from {{ model }}
    -- Numbers group faster than text, so only rows whose hash repeats are compared in full.
    where hash({{ key }}) in (select hash({{ key }}) from {{ model }} group by all having count(*) > 1)
    group by {{ key }}
    having count(*) > 1
{% endtest %}

{# Within each `per` group, all the rows of one `unit` are in one split. #}
{% test one_split_each(model, unit='patient_id', per=[]) %}
    select 1 from {{ model }}
    group by {{ (per + [unit]) | join(', ') }}
    having case
        when count(distinct split) > 1 then error(
            '{{ unit }} ''' || {{ unit }} || ''' is in the splits ' || string_agg(distinct split, ' and ' order by split)
            || '. Keep each in one, or give no split of your own.'
        )
        else false
    end
{% endtest %}
