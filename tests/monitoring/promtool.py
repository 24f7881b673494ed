"""Runs Prometheus's own rule tester on a made-up history of a stack, with one sample a minute."""

import json
import shutil
import subprocess

import pytest

from lab.configs import hosts, replicas_config, stack_plan_of
from vllm_cluster.contract import metrics
from vllm_cluster.monitoring.rules import rule_file
from vllm_cluster.monitoring.scrape import jobs
from vllm_cluster.plan.monitoring import settings

needed = pytest.mark.skipif(not shutil.which("promtool"), reason="`make setup`, as root, installs promtool")

GROUPS = {
    "cluster": {"hosts": ["head", "worker2"], "serve": {"parallel": {"data": 2}}},
    "second": {"hosts": ["worker"]},
    "code": {"hosts": ["worker3"], "model": {"path": "/code"}},
}
TLS = {"certFile": "/cert", "keyFile": "/key"}
CONFIG = replicas_config(
    hosts=hosts(4), groups=GROUPS, router={"tls": TLS}, monitoring={"host": "head", "interval": 60}
)
GIB = 2**30


def labels_text(labels):
    return "{" + ",".join(f"{name}={json.dumps(value)}" for name, value in sorted(labels.items())) + "}"


class History:
    """Every target is well for `minutes`, until a test says otherwise."""

    def __init__(self, minutes=20, config=CONFIG, options=("--stack", "s")):
        self.minutes, self.series = minutes, {}
        self.watch = settings(stack_plan_of(config), list(options)).watch
        self._targets = {
            (own["labels"]["kind"], own["labels"]["host"]): own["labels"] | {"instance": own["targets"][0]}
            for job in jobs(self.watch)
            for own in job["static_configs"]
        }
        for kind, host in self._targets:
            self.set(kind, host, "up", 1)
            if kind == "supervisor":
                self._well(host)
            if kind == "engine":
                self.set("supervisor", host, metrics.SERVING, 1)
                self.set("supervisor", host, metrics.GROUP_PHASE, 0, phase="down")
                self.set("supervisor", host, metrics.RESTARTS, 5)
                self.set("supervisor", host, metrics.ROLLED_BACK, 0)

    def _well(self, host):
        for reason in metrics.PLANNED_REASONS:
            self.set("supervisor", host, metrics.PLANNED, 0, reason=reason)
        self.set("supervisor", host, metrics.CARDS_READABLE, 1)
        self.set("supervisor", host, metrics.CARD_HEALTHY, 1, card="3")
        self.set("supervisor", host, metrics.LINK_UP, 1, link="eth0")
        self.set("supervisor", host, metrics.LINK_RATE, 200, link="eth0")
        self.set("supervisor", host, metrics.DISK_SIZE, 1000 * GIB, disk="model")
        self.set("supervisor", host, metrics.DISK_FREE, 60 * GIB, disk="model")

    def set(self, kind, host, metric, value, since=0, until=None, **labels):
        """`value` is a number, or a function of the minute."""
        if isinstance(metric, metrics.Metric):
            assert set(labels) == set(metric.labels)
        name = getattr(metric, "name", metric) + labels_text(self._targets[kind, host] | labels)
        values = self.series.setdefault((kind, host, name), [None] * (self.minutes + 1))
        for minute in range(self.minutes + 1)[since:until]:
            values[minute] = value(minute) if callable(value) else value
        return self

    def silence(self, host, since=0, until=None, kinds=("supervisor", "engine")):
        for (kind, own, name), values in self.series.items():
            for minute in range(self.minutes + 1)[since:until] if own == host and kind in kinds else ():
                values[minute] = 0 if name.startswith("up{") else None
        return self

    def stop_serving(self, head, since=5, until=None):
        self.set("supervisor", head, metrics.SERVING, 0, since, until)
        return self.silence(head, since, until, ["engine"])

    def expect(self, folder, by_query, rules=None):
        """`by_query` has the labels of the samples that each query must give in the end, all of them 1."""
        inputs = [
            {"series": name, "values": " ".join("stale" if one is None else str(one) for one in values)}
            for (*_, name), values in self.series.items()
        ]
        questions = [
            {
                "expr": query,
                "eval_time": f"{self.minutes}m",
                "exp_samples": [{"labels": labels_text(one), "value": 1} for one in samples],
            }
            for query, samples in by_query.items()
        ]
        test = {"interval": "1m", "input_series": inputs, "promql_expr_test": questions}
        (folder / "rules.yml").write_text(json.dumps(rules or rule_file(self.watch)))
        (folder / "test.yml").write_text(json.dumps({"rule_files": ["rules.yml"], "tests": [test]}))
        done = subprocess.run(
            ["promtool", "test", "rules", folder / "test.yml"], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
