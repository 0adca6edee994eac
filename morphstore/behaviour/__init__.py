"""What a model does with a sentence: its log-probability, with or without an edit of one layer."""
