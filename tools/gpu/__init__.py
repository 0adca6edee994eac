"""The parts of the GPU check. `wheels`, `report` and `steps` need only the standard library."""
