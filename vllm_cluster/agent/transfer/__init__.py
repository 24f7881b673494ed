"""Moves data between hosts. docs/weights.md describes the protocol."""
