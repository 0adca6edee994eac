"""Carrying out a plan: in this process, in others on this machine, or on a Dask cluster."""
