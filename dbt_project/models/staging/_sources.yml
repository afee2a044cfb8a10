sources:
  - name: landing
    description: Users' files, checked and written as Parquet. Every column is text.
    config:
      meta:
        external_location: "'{name}.parquet'"
    tables:
      - name: mimic_raw_admissions
      - name: mimic_raw_d_icd_diagnoses
      - name: mimic_raw_d_icd_procedures
      - name: mimic_raw_d_labitems
      - name: mimic_raw_diagnoses_icd
      - name: mimic_raw_discharge
      - name: mimic_raw_labevents
      - name: mimic_raw_omr
      - name: mimic_raw_patients
      - name: mimic_raw_prescriptions
      - name: mimic_raw_procedures_icd
      - name: mimic_raw_split
