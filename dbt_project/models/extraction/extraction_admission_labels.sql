with candidates as (
    -- Two admissions in three have no note or no procedure. Dropping them first spares most of the work.
    select distinct admission_id
    from {{ ref('mimic_codes') }}
    semi join {{ ref('mimic_notes') }} using (admission_id)
    where kind = 'procedure'
),

codes as (
    select distinct admission_id, kind, system, code
    from {{ ref('mimic_codes') }}
    semi join candidates using (admission_id)
),

orders as (
    select
        hadm_id as admission_id,
        drug,
        coalesce(drug_type, '') as drug_type
    from {{ source('landing', 'mimic_raw_prescriptions') }}
),

drugs as (
    select distinct admission_id, name
    from orders
    semi join candidates using (admission_id)
    inner join {{ ref('extraction_drug_names') }} using (drug, drug_type)
)

select * from codes
union all by name
select *, 'medication' as kind from drugs
