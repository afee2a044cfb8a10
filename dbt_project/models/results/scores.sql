select * from {{ source('studies', 'scores') }}
order by study, cell, split, metric, part
