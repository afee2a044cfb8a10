sources:
  - name: landing
    config:
      meta:
        external_location: "'{name}.parquet'"
    tables:
      - name: extraction_raw_notes
      - name: extraction_raw_labels

models:
  - name: extraction_drug_names
    description: One row for each way that a drug is written in MIMIC's orders, with the label that it gives.

  - name: extraction_admission_labels
    description: One row for each distinct label of each admission that has a discharge summary.

  - name: extraction_admissions
    description: One row an admission, with the name of the first rule of `extraction_attrition` that it fails, if any.

  - name: extraction_given_split
    description: One row for each admission of the user's split file.
    data_tests:
      - refuses:
          name: the_split_file_lists_admissions_of_this_mimic
          arguments:
            condition: not (select bool_or(is_in_mimic) from extraction_given_split)
            message: |
              'extraction.split_file: none of its _id values is a hadm_id of MIMIC''s admissions table.'
      # A few admissions are coded in both versions, so the other version's file has some codes of this one.
      - refuses:
          name: the_split_file_is_of_the_icd_version
          arguments:
            condition: (select avg(is_of_version::int) from extraction_given_split) < 0.1
            message: |
              'extraction.split_file: its admissions are coded in the other ICD version. '
              || 'Name the file of your icd_version, or change that setting.'
      - accepted_values:
          name: every_listed_admission_is_in_mimic
          description: Admissions of the split file are left out, because this MIMIC lacks them. The published files are of v2.2.
          config: {severity: warn, fail_calc: "coalesce(sum(n_records), 0)"}
          arguments: {column_name: is_in_mimic, values: [true], quote: false}

  - name: extraction_given_labels
    description: One row for each row of the user's labels.
    data_tests:
      - refuses:
          name: a_label_names_something
          arguments:
            condition: code is null and name is null
            message: |
              'A ' || kind || ' label of note ''' || note_id || ''' has no '
              || if(kind = 'medication', 'name.', 'code and no name.')
      - refuses:
          name: a_code_has_a_system_of_its_kind
          arguments:
            condition: code is not null and (system is null or ends_with(system, 'cm') != (kind = 'diagnosis'))
            message: |
              'The ' || kind || ' ' || code[:12] || ' of note ''' || note_id || ''' needs the system '
              || if(kind = 'diagnosis', 'icd10cm or icd9cm.', 'icd10pcs or icd9pcs.')
      - refuses:
          name: labels_and_notes_write_ids_alike
          arguments:
            condition: not has_note and lookalike is not null
            message: |
              'The labels name a note ''' || note_id || ''', but the notes have ''' || lookalike
              || '''. Ids are text: did a spreadsheet change one of the files?'
      - accepted_values:
          name: every_label_has_a_note
          description: Labels are left out, because their note is not in the notes.
          config: {severity: warn, fail_calc: "coalesce(sum(n_records), 0)"}
          arguments: {column_name: has_note, values: [true], quote: false}

  - name: extraction_cohort
    description: One row a note, with its patient and split. From MIMIC, also whether its codes and its orders were recorded.
    data_tests:
      - unique_together:
          name: a_note_is_in_the_cohort_once
          arguments: {columns: [note_id]}
      - one_split_each:
          name: no_patient_is_in_two_splits

  - name: extraction_labels
    description: One row for each distinct label of each note in the cohort.
    data_tests:
      - unique_together:
          name: a_label_is_listed_once
          arguments: {columns: [note_id, kind, system, code, name]}
      - not_null:
          name: every_code_has_a_title
          description: Labels are kept whose code has no title in MIMIC's dictionaries.
          config: {severity: warn, enabled: "{{ (not var('extraction').own) | as_bool }}"}
          arguments: {column_name: name}

  - name: extraction_splits
    description: The notes that methods learn from and are scored on.

  - name: extraction_attrition
    description: How many admissions each rule removed.
