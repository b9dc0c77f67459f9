"""The benchmarks, with their simulators and downloads."""
