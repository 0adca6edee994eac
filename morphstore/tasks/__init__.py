"""Labelled examples, the ways to perturb them, and the keys of their rows."""
