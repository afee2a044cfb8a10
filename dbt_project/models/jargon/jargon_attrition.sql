with counts as (
    select
        count(*) as notes,
        count_if(labelled) as labelled,
        (select count(*) from {{ ref('jargon_cohort') }}) as kept
    from {{ ref('jargon_notes') }}
)

select 0 as step, 'all' as name, 'Notes' as rule, 0::bigint as removed, notes::bigint as remaining from counts
union all
select 1, 'terms', 'Has ranked terms', (notes - labelled)::bigint, labelled::bigint from counts
union all
select 2, 'no_copy', 'Is no copy of another note', (labelled - kept)::bigint, kept from counts
order by step
