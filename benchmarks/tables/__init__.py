"""The gateway against itself, one table at a time: python -m benchmarks.tables --help"""
