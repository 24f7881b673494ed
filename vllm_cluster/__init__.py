"""Multi-node vLLM on your own servers."""

__version__ = "0.1.0"
