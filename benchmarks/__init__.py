"""Measurements of the gateway. `benchmarks.run` sets it beside a bare relay and its peers, and
`benchmarks.tables` beside itself. Run either with `python -m`; `--help` lists the options.
"""
