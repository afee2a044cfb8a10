"""Eligibility criteria as rules, and a patient's record as what those rules ask about.

A trial:    `layout` finds its bullets, and `criteria` their sides and cohorts. `parsing` turns each into `rules`,
            by `slots` (values, markers, drugs, age) and `clauses` (and, or). `protocol` says which define the trial.
A patient:  the shared reading of each note becomes `pages` (terms and denials) and `results` (values, stage, markers),
            which make up the `record`.

A rule checks a record, and answers true or false with a sentence of it, or stays open.
"""
