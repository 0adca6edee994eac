"""Analyses: functions from tables to tables. Scores are in percent, and differences in points.

Most start from the table that `scores.py` describes.
"""
