"""What an encoder reads of a task: perturbations, roles and row keys."""
