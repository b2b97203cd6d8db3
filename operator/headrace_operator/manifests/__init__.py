"""Checks and writes manifests without a cluster."""
