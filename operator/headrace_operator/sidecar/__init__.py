"""The sidecar: it mirrors each run into the status of its ProcessInstance."""
