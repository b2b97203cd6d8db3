"""Delivers the outbox to sinks."""
