"""Prometheus, Alertmanager and Grafana on their host."""
