"""A function for each analysis, which gives its section or says what is missing."""
