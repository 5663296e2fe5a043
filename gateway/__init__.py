"""An LLM egress gateway: the model works with references, bound tools get the values."""
