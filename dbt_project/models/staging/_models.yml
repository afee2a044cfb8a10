models:
  - name: mimic_admissions
    description: One row an admission.
    data_tests:
      - unique_together:
          description: An admission is listed for two patients in MIMIC's admissions table.
          arguments: {columns: [admission_id]}

  - name: mimic_notes
    description: One row a discharge summary or addendum. The text stays in the landed table.

  - name: mimic_codes
    description: One row for each diagnosis or procedure code billed for an admission, repeats included.

  - name: mimic_titles
    description: One row a code of MIMIC's dictionaries.
