"""How tokenizers cut a study's words."""
