"""The paper's prompted methods: their templates, their examples, and the evidence for their answers."""
