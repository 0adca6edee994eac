"""The code of a user's own encoder: finding it, running it, and a digest of it."""
