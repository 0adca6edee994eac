"""The `cuda` backend. Every module here but `discovery` imports torch."""
