"""Trials, patients and judgements, as the registry and the public benchmarks give them."""
