"""Pruning a store, and exporting a study from it."""
