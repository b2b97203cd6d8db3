"""Access to the HTTP API, with Kubernetes as the only user database."""
