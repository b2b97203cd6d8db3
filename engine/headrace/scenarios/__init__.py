"""The runner behind `headrace test`."""
