"""Eligibility criteria as rules, and a patient's record as what those rules ask about.

A trial:    `layout` finds its bullets, and `criteria` their sides and cohorts. `parsing` turns each into `rules`,
            by `slots` (values, markers, drugs, age) and `clauses` (and, or). `unread` marks what a rule leaves out,
            and `protocol` says which criteria define the trial.
A patient:  the shared reading of each note becomes `pages` (terms and denials) and `results` (values, stage, markers),
            which make up the `record`. `grounds` says which sentences are plain enough to exclude, and
            `circumstances` which values.

A rule checks a record, and answers true or false with a sentence of it, or stays open. An open rule that
has a sentence is a near miss.
"""
