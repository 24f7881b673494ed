"""Emulated accelerators for lab hosts."""
