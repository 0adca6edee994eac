"""Stanza's taggers: finding their files, and running them."""
