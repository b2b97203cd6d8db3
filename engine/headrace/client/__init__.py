"""Talks to Headrace over HTTP, with no database credentials."""
