"""What Prometheus, Alertmanager and Grafana are given: pure functions from settings to files."""
