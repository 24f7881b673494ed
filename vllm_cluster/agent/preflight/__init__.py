"""Tries a model, an image and its flags on a host, without touching the running service."""
