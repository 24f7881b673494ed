"""Runs on the servers. Standard library only, Python 3.7 and later."""
