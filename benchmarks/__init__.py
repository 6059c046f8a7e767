"""Latchwork, its peers and the floors, side by side: `python -m benchmarks --help`."""
