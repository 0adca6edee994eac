"""The parts of benchmark.py. Each module's `measure` prints its figures."""
