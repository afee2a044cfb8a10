select
    note_id,
    rank,
    term
from {{ ref('jargon_given_terms') }}
inner join {{ ref('jargon_cohort') }} using (note_id)
-- A drug given for two conditions is one thing to find, and keeps its better rank.
qualify row_number() over (partition by note_id, term_words order by string_split(rank, '.')::int[], place) = 1
order by note_id, string_split(rank, '.')::int[], place
