"""Measurements for the manual. Run them from the project's root as `python -m benchmarks.NAME`."""
