"""The config files of each program. They are JSON, which all three read as YAML."""

import json
from importlib import resources
from typing import Any

from ..contract.monitoring import (
    ALERTMANAGER,
    CONFIG_MOUNT,
    GRAFANA,
    LOOPBACK,
    PROMETHEUS,
    STACK_LABEL,
    Secrets,
    Settings,
)
from .rules import rule_file
from .scrape import jobs

DASHBOARD = "dashboards/vllm-cluster.json"
PROVISIONING = "provisioning"
_RULES = "rules.yml"


def files_of(settings: Settings, secrets: Secrets) -> dict[str, dict[str, str]]:
    """By program, and then by name in its config."""
    return {
        ALERTMANAGER: {f"{ALERTMANAGER}.yml": _text(_alertmanager(settings, secrets))},
        PROMETHEUS: {
            f"{PROMETHEUS}.yml": _text(_prometheus(settings)),
            _RULES: _text(rule_file(settings.watch)),
        },
        GRAFANA: {DASHBOARD: dashboard()} | {name: _text(one) for name, one in _grafana(settings).items()},
    }


def dashboard() -> str:
    return (resources.files(__package__) / "dashboard.json").read_text(encoding="utf-8")


def _prometheus(settings: Settings) -> dict[str, Any]:
    alertmanager = {"static_configs": [{"targets": [f"{LOOPBACK}:{settings.ports[ALERTMANAGER]}"]}]}
    return {
        "rule_files": [_RULES],
        "alerting": {"alertmanagers": [alertmanager]},
        "scrape_configs": jobs(settings.watch),
    }


def _alertmanager(settings: Settings, secrets: Secrets) -> dict[str, Any]:
    urls = dict.fromkeys(filter(None, [settings.webhook, secrets.webhook]))
    receiver = {
        "name": "operators",
        "webhook_configs": [{"url": url, "send_resolved": True} for url in urls],
        "email_configs": _emails(settings, secrets),
    }
    interval = settings.watch.interval
    route = {
        "receiver": "operators",
        # One fault raises several alerts, which then come in one message.
        "group_by": [STACK_LABEL],
        "group_wait": f"{2 * interval}s",
        "group_interval": f"{4 * interval}s",
        "repeat_interval": "4h",
    }
    return {"route": route, "receivers": [receiver]}


def _emails(settings: Settings, secrets: Secrets) -> list[dict[str, Any]]:
    email = settings.email
    if not email or not (to := [*email.to, *secrets.email.replace(",", " ").split()]):
        return []
    login = {"auth_username": email.user, "auth_password": secrets.smtp_password} if email.user else {}
    common = {"smarthost": email.server, "from": email.sender, "require_tls": email.tls}
    return [common | login | {"to": ", ".join(to), "send_resolved": True}]


def _grafana(settings: Settings) -> dict[str, dict[str, Any]]:
    source = {
        "name": "Prometheus",
        "uid": PROMETHEUS,
        "type": PROMETHEUS,
        "access": "proxy",
        "url": f"http://{LOOPBACK}:{settings.ports[PROMETHEUS]}",
        "isDefault": True,
        "jsonData": {"timeInterval": f"{settings.watch.interval}s"},
    }
    folder = f"{CONFIG_MOUNT}/{DASHBOARD.partition('/')[0]}"
    provider = {"name": "vllm-cluster", "type": "file", "options": {"path": folder}}
    return {
        f"{PROVISIONING}/datasources/prometheus.yml": {"apiVersion": 1, "datasources": [source]},
        f"{PROVISIONING}/dashboards/vllm-cluster.yml": {"apiVersion": 1, "providers": [provider]},
    }


def _text(document: object) -> str:
    # Go's YAML does not read the pairs of escapes that JSON has for the rarer characters.
    return json.dumps(document, indent=1, ensure_ascii=False) + "\n"
