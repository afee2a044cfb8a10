sources:
  - name: landing
    config:
      meta:
        external_location: "'{name}.parquet'"
    tables:
      - name: jargon_raw_notes
      - name: jargon_raw_terms
      - name: jargon_raw_pool

models:
  - name: jargon_notes
    description: One row a note, with terms or without, and a hash of its words.

  - name: jargon_given_terms
    description: One row for each row of the terms table.
    data_tests:
      - refuses:
          name: a_term_has_a_note
          arguments:
            condition: not has_note
            message: |
              'Row ' || place || ' of the terms, not counting the header, names the note ''' || note_id
              || ''', which is not in the notes. Ids are text, so 007 is not 7.'
      - refuses:
          name: a_term_is_in_its_note
          arguments:
            condition: has_note and not in_note
            message: |
              'Row ' || place || ' of the terms, not counting the header: the term of rank ' || rank
              || ' is not in its note, ''' || note_id || '''. Write it as the note does.'

  - name: jargon_cohort
    description: One row for each note that has terms, with the fifth that its patient falls in.
    data_tests:
      - refuses:
          name: there_are_patients_for_five_folds
          arguments:
            condition: patients < 5
            message: |
              'There are fewer notes than folds: five folds need notes with terms from at least 5 patients, and there are '
              || patients || '.'

  - name: jargon_terms
    description: One row for each distinct gold term of each note, in the order of rank.

  - name: jargon_splits
    description: One row for each note in each fold.
    data_tests:
      - unique_together:
          name: a_note_is_in_a_fold_once
          arguments: {columns: [fold, note_id]}
      - one_split_each:
          name: no_patient_is_in_two_splits_of_a_fold
          arguments: {per: [fold]}

  - name: jargon_pool
    description: The unlabelled notes that a teacher labels, in a drawn order, so that each pool holds the smaller ones.

  - name: jargon_attrition
    description: How many notes each rule removed.
