"""Time rrecpy against the fastest other library for each workload: `python -m benchmarks.peers --help`."""
