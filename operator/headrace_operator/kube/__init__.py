"""What the operator and the sidecar share: the API client, caches, work queues, conditions and Events."""
