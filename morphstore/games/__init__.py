"""Games over the words around a target, and their Shapley values."""
