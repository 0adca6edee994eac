"""The report: sections of findings, figures and tables, and the files that they become."""
