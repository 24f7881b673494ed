"""Addresses as URLs and Prometheus write them."""


def bracketed(host: str) -> str:
    """So that a port can follow an IPv6 address."""
    return f"[{host}]" if ":" in host else host
