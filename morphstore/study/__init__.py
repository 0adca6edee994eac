"""What a user asks for, what of it the store lacks, and the units that supply the rest."""
