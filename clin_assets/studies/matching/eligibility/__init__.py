"""From a trial's criteria and a patient's record to a verdict on each criterion."""
