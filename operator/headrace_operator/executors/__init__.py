"""The built-in executors that need Kubernetes."""
