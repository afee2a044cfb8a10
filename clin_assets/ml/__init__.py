"""One LLM client, one embedder and one training loop. Heavy imports stay in here."""
