"""Measurements of the gateway. `python -m benchmarks.run --help` lists the options."""
