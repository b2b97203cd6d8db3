"""All process semantics, with no I/O, clock or await."""
