"""Learners turn a task and settings into results."""
