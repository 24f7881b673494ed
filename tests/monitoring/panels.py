"""The dashboard's queries, as Grafana would send them."""

import json
from string import Template

from vllm_cluster.monitoring.files import dashboard


def queries(cluster):
    """Each with its panel's title."""
    variables = {"stack": cluster, "group": ".*", "__rate_interval": "5m"}
    return [
        (panel["title"], Template(target["expr"]).substitute(variables))
        for panel in json.loads(dashboard())["panels"]
        for target in panel.get("targets", [])
    ]
