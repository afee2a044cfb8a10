with codes as (
    select distinct admission_id, kind, system, code from {{ ref('mimic_codes') }}
),

drugs as (
    select distinct
        orders.hadm_id as admission_id,
        'medication' as kind,
        names.name
    from {{ source('landing', 'mimic_raw_prescriptions') }} as orders
    inner join {{ ref('extraction_drug_names') }} as names
        on orders.drug = names.drug and coalesce(orders.drug_type, '') = names.drug_type
)

select * from codes
union all by name
select * from drugs
