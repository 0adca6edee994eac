"""One probe at a time: its errors, its weights, and its answers for new sentences."""
