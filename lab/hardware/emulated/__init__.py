"""The programs that run on a lab host. Standard library only, with few imports, to start fast."""
