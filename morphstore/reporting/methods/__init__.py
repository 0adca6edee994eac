"""The methods paragraph, which a paper can take as it is."""
