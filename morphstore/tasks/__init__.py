"""What a task is: labelled examples in train, dev and test."""
