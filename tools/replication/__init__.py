"""The parts of tools/replicate.py."""
