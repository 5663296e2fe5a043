"""YAML to frozen rules."""
