"""From users' files and DataFrames to tasks."""
