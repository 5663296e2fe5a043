"""Tokens, encryption, sessions and the stores that keep them."""
