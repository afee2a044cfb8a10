"""The paper's pipeline: retrieve, prompt, encode, reduce, classify."""
