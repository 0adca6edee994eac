"""The verbs. The package's top level exports them."""
