"""Keys in, vectors and results out. docs/store.md describes the format."""
