"""Encoded and used: what probes find in a model, beside what the model does with minimal pairs."""
