"""Read-only checks of one host. Each is a generator of findings, and catalog.py lists their ids."""
