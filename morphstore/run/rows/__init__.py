"""Getting a unit's rows, from the store or from the encoder."""
