"""Reads a supervisor's metrics, and has Prometheus's own tool judge the text."""

import re
import subprocess

from vllm_cluster.plan.metrics import target_of


def parse(text):
    """By name less the prefix, with the labels as they are written."""
    return {
        name: float(value) for name, value in re.findall(r"^vllm_cluster_(.+) (\S+)$", text, re.MULTILINE)
    }


def page_of(cluster, host):
    """Empty if nothing answers."""
    url = f"http://{target_of(cluster.plan, cluster.node(host))}/metrics"
    return cluster.lab.run(["curl", "-sf", "-m", "10", url]).stdout


def scrape(cluster, host="head"):
    return parse(page_of(cluster, host))


def promtool_complaints(text):
    done = subprocess.run(["promtool", "check", "metrics"], input=text, text=True, capture_output=True)
    return done.stdout + done.stderr
