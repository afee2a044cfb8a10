with written as (
    select distinct
        drug,
        coalesce(drug_type, '') as drug_type
    from {{ source('landing', 'mimic_raw_prescriptions') }}
    where drug is not null
),

named as (
    select
        *,
        {% if var('extraction').protocol == 'paper' %}
            lower(drug) as name
        {% else %}
            trim(regexp_replace(replace(lower(drug), '*nf*', ''), '\s+', ' ', 'g')) as name
        {% endif %}
    from written
)

select *
from named
{% if var('extraction').protocol != 'paper' %}
    -- BASE rows are diluents and containers ("Bag", "Vial"), and a flush only keeps a line open.
    where upper(drug_type) != 'BASE' and name != '' and not regexp_matches(name, '\bflush\b')
{% endif %}
