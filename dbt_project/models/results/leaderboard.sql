with cells as (
    select * from {{ source('studies', 'registry') }}
),

overall as (
    select * exclude (part) from {{ ref('scores') }} where part = 'overall'
),

validated as (
    select study, cell, metric, value as validation from overall where split = 'validation'
),

tested as (
    select * exclude (split) rename (value as test) from overall where split = 'test'
)

select
    study,
    row_number() over (
        partition by study, design
        order by folds_won desc nulls last, validation desc nulls last, champion desc, cost, input_tokens, cell
    ) as rank,
    cells.* exclude (study),
    validation,
    tested.* exclude (study, cell, metric)
from cells
left join validated using (study, cell, metric)
left join tested using (study, cell, metric)
order by study, design != 'patient', design, rank
