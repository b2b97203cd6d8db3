"""A real stack on loopback, for `headrace up`, the demo and the tests."""
