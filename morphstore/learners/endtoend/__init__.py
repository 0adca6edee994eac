"""Networks that train with the head, in torch. The learners import them only to run."""
