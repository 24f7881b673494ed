"""Brings a host's driver and firmware to the stack's versions: read the state, decide, change."""
