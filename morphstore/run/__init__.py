"""Writes the ledger: planning, encoding and training."""
