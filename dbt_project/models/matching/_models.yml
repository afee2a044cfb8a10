sources:
  - name: landing
    config:
      meta:
        external_location: "'{name}.parquet'"
    tables:
      - name: matching_raw_patients
      - name: matching_raw_records
      - name: matching_raw_trials
      - name: matching_raw_judgements

models:
  - name: matching_records
    description: >
      One row a structured fact. From MIMIC: each judged patient's diagnoses, procedures, drugs, measurements and
      blood tests, each as it was last recorded.

  - name: matching_patients
    description: One row a note, or a day's structured facts of one kind written as text.

  - name: matching_judgements
    description: One row a judgement, with the name of the first rule of `matching_attrition` that it fails, if any.
    data_tests:
      - accepted_values:
          name: every_judgement_has_a_patient
          description: Judgements are left out, because their patient is not among the patients.
          config: {severity: warn, fail_calc: "coalesce(sum(n_records), 0)"}
          arguments: {column_name: has_patient, values: [true], quote: false}
      - accepted_values:
          name: every_judgement_has_a_trial
          description: Judgements are left out, because their trial is not among the readable trials.
          config: {severity: warn, fail_calc: "coalesce(sum(n_records), 0)"}
          arguments: {column_name: has_trial, values: [true], quote: false}

  - name: matching_pairs
    description: One row a patient-trial pair. Only with `full_pool` are there pairs with no label.
    data_tests:
      - unique_together:
          name: a_pair_is_listed_once
          arguments: {columns: [patient_id, trial_id]}

  - name: matching_targets
    description: The trials with the most judged patients, for experiment 6 and the table of availability.

  - name: matching_splits
    description: One row for each pair in each fold of each design.
    data_tests:
      - one_split_each:
          name: no_patient_is_on_two_sides_of_a_fold
          config: {enabled: "{{ (not var('matching').paper) | as_bool }}"}
          arguments: {per: [design, fold]}

  - name: matching_attrition
    description: How many judgements each rule removed.
