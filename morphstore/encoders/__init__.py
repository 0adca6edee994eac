"""From words to rows. Only `checkpoint`, `forward` and `precision` import torch or transformers."""
