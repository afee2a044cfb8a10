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
    overrides:
      vars:
        extraction: {protocol: paper, ranges: {diagnoses: [3, 20], procedures: [1, 8], medications: [10, 50]}}
    given: &admissions
      - input: ref('mimic_admissions')
        format: sql
        rows: select unnest(['kept', 'addendum only', 'no drugs', 'too many', 'no labels']) as admission_id, 'p' as patient_id
      - input: ref('mimic_notes')
        format: sql
        rows: |
          select * from (values
              ('n9', 'kept', 'DS', 9), ('n10', 'kept', 'DS', 10), ('n11', 'kept', 'AD', 11),
              ('n2', 'addendum only', 'AD', 1), ('n3', 'no drugs', 'DS', 1), ('n4', 'too many', 'DS', 1),
              ('n5', 'no labels', 'DS', 1)
          ) as notes (note_id, admission_id, note_type, note_seq)
      - input: ref('extraction_admission_labels')
        format: sql
        rows: |
          select admission_id, kind, false as is_rare from (values
              ('kept', 'diagnosis', 3), ('kept', 'procedure', 8), ('kept', 'medication', 10),
              ('no drugs', 'diagnosis', 3), ('no drugs', 'procedure', 1),
              ('too many', 'diagnosis', 21), ('too many', 'procedure', 9), ('too many', 'medication', 10)
          ) as counts (admission_id, kind, size), range(size)
    expect:
      rows:
        - {admission_id: kept, note_id: n10, excluded_by: null}
        - {admission_id: addendum only, note_id: null, excluded_by: summary}
        - {admission_id: no drugs, note_id: n3, excluded_by: all_kinds}
        - {admission_id: too many, note_id: n4, excluded_by: diagnoses}
        - {admission_id: no labels, note_id: n5, excluded_by: all_kinds}

  - name: by_default_every_admission_with_a_summary_is_kept
    model: extraction_admissions
    given: *admissions
    expect:
      rows:
        - {admission_id: kept, is_billed: true, has_orders: true, excluded_by: null}
        - {admission_id: addendum only, is_billed: false, has_orders: false, excluded_by: summary}
        - {admission_id: no drugs, is_billed: true, has_orders: false, excluded_by: null}
        - {admission_id: too many, is_billed: true, has_orders: true, excluded_by: null}
        - {admission_id: no labels, is_billed: false, has_orders: false, excluded_by: null}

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
              null::varchar as name, false as is_rare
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
