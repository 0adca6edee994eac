"""Probes on arrays of rows, and the backends that train them."""
