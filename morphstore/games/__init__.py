"""Games over the positions around a target, and their Shapley values."""
