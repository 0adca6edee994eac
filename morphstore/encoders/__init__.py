"""From words to rows. Importing `names`, `sources` or `identity` imports no torch."""
