"""Published tasks, treebanks and models: downloaded once, checked, and kept in a cache."""
