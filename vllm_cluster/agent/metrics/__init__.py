"""The supervisor's Prometheus metrics. Nothing here may delay or disturb the engine."""
