"""The router on a host: HAProxy, and keepalived for the shared address."""
