with terms as (
    select
        *,
        row_number() over () as place
    from {{ source('landing', 'jargon_raw_terms') }}
),

notes as (
    select
        note_id,
        {{ bare_words("coalesce(text, '')") }} as words
    from {{ source('landing', var('jargon').notes) }}
    where note_id in (select note_id from terms)
)

select
    place,
    note_id,
    rank,
    term,
    {{ bare_words('term') }} as term_words,
    words is not null as has_note,
    -- Part of a word will do, as a label is often "headache" where its note has "headaches".
    term_words != '' and contains(words, term_words) as in_note
from terms
left join notes using (note_id)
