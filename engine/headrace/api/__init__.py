"""The HTTP API. `app` assembles it; each group of routes is a module with a `router`."""
