unit_tests:
  - name: diluents_and_flushes_are_not_medications
    model: extraction_drug_names
    given:
      - input: source('landing', 'mimic_raw_prescriptions')
        format: sql
        rows: |
          select * from (values
              ('MAIN', '*NF* CefTRIAXone  Sodium'), ('BASE', 'Bag'), ('MAIN', 'Sodium Chloride 0.9%  Flush'), ('MAIN', null)
          ) as orders (drug_type, drug)
    expect:
      format: sql
      rows: select '*NF* CefTRIAXone  Sodium' as drug, 'MAIN' as drug_type, 'ceftriaxone sodium' as name

  - name: an_admission_fails_at_its_first_broken_rule_and_gives_its_last_summary
    model: extraction_admissions
    given:
      - input: ref('mimic_admissions')
        format: sql
        rows: select unnest(['kept', 'addendum only', 'no drugs', 'too many']) as admission_id, 'p' as patient_id
      - input: ref('mimic_notes')
        format: sql
        rows: |
          select * from (values
              ('n9', 'kept', 'DS', 9), ('n10', 'kept', 'DS', 10), ('n11', 'kept', 'AD', 11),
              ('n2', 'addendum only', 'AD', 1), ('n3', 'no drugs', 'DS', 1), ('n4', 'too many', 'DS', 1)
          ) as notes (note_id, admission_id, note_type, note_seq)
      - input: ref('extraction_admission_labels')
        format: sql
        rows: |
          select admission_id, kind from (values
              ('kept', 'diagnosis', 3), ('kept', 'procedure', 8), ('kept', 'medication', 10),
              ('no drugs', 'diagnosis', 3), ('no drugs', 'procedure', 1),
              ('too many', 'diagnosis', 21), ('too many', 'procedure', 9), ('too many', 'medication', 10)
          ) as counts (admission_id, kind, size), range(size)
    expect:
      format: sql
      rows: |
        select * from (values
            ('kept', 'p', 'n10', null), ('addendum only', 'p', null, 1), ('no drugs', 'p', 'n3', 2), ('too many', 'p', 'n4', 3)
        ) as admissions (admission_id, patient_id, note_id, failed_step)

  - name: a_title_is_found_by_code_and_version_and_a_code_with_none_is_kept
    model: extraction_labels
    given:
      - input: ref('extraction_cohort')
        format: sql
        rows: select 'n' as note_id, 'a' as admission_id
      - input: ref('extraction_admission_labels')
        format: sql
        rows: |
          select 'a' as admission_id, 'diagnosis' as kind, 'icd9cm' as system, unnest(['V140', '01882']) as code,
              null::varchar as name
      - input: ref('mimic_titles')
        format: sql
        rows: |
          select * from (values
              ('icd9cm', 'V140', 'Penicillin allergy'), ('icd10cm', 'V140', 'Cycling accident'), ('icd9cm', '1882', 'Bladder')
          ) as titles (system, code, title)
    expect:
      format: sql
      rows: |
        select 'n' as note_id, 'diagnosis' as kind, 'icd9cm' as system, unnest(['V140', '01882']) as code,
            unnest(['Penicillin allergy', null]) as name
