"""What the router costs beside direct requests to real vLLM, and how soon its shared address moves."""

import json
import time
from statistics import median

from lab.configs import hosts, replicas_config, stack_config
from lab.deployment import eventually

from .figures import Figure, at_most
from .rig import PACE, Rig, rig
from .traffic import Traffic, losses

_ADDRESS = "192.0.2.100"
_CLIENTS = 4
_LOAD_SECONDS = 5
_EXTRA_MS = 5
_SHARE = 0.95


def measure(quick: bool) -> list[Figure]:
    one = {"hosts": hosts(1), "serve": {"parallel": {"data": 1}}, "router": {"hosts": ["head"]}}
    with rig(stack_config("lab", **one), engine="real") as cluster:
        cluster.up()
        costs = [_first_token(cluster, 50 if quick else 100), _throughput(cluster, 2 if quick else 4)]
    return [*costs, *_failover(1 if quick else 2)]


def _first_token(cluster: Rig, pairs: int) -> Figure:
    done = cluster.lab.run(cluster.client("first_tokens", pairs, beside=cluster.plan.url), check=True)
    routed, direct = ([seconds * 1000 for seconds in one] for one in json.loads(done.stdout))
    extra = median(ours - other for ours, other in zip(routed, direct, strict=True))
    return Figure(
        "first token through the router",
        round(median(routed), 1),
        round(median(direct), 1),
        f"at most {_EXTRA_MS} ms over the baseline",
        max(extra, median(routed) - median(direct)) <= _EXTRA_MS,
        "ms",
        f"medians of {pairs} pairs in rotating order, each on a new connection; "
        f"the median difference within a pair is {extra:.1f} ms",
    )


def _throughput(cluster: Rig, rounds: int) -> Figure:
    urls = [cluster.stack_plan.url, cluster.plan.url]
    rates: dict[str, list[float]] = {url: [] for url in urls}
    for _ in range(rounds):
        for url in urls:
            done = cluster.lab.run(cluster.client("load", _CLIENTS, _LOAD_SECONDS, 16, url=url), check=True)
            rates[url].append(json.loads(done.stdout)["rate"])
        urls.reverse()
    routed, direct = rates.values()
    spread = f"routed {min(routed):.1f} to {max(routed):.1f}, direct {min(direct):.1f} to {max(direct):.1f}"
    return Figure(
        "throughput through the router",
        round(median(routed), 1),
        round(median(direct), 1),
        f"at least {_SHARE:.0%} of the baseline",
        median(routed) >= _SHARE * median(direct),
        "tokens/s",
        f"{_CLIENTS} clients; medians of {rounds} loads of {_LOAD_SECONDS} s in rotating order; {spread}",
    )


def _failover(rounds: int) -> list[Figure]:
    routers = ["head", "worker"]
    with rig(replicas_config(serve={"env": PACE}, router={"hosts": routers, "address": _ADDRESS})) as cluster:
        cluster.up()

        def holder() -> str:
            return next(
                (host for host in routers if _ADDRESS in cluster.lab.on(host, "ip address").stdout), ""
            )

        def cut() -> Traffic:
            host = eventually(holder)
            with cluster.traffic(milliseconds=500) as traffic:
                cluster.lab.crash(host)
                time.sleep(10)
            cluster.lab.boot(host)
            eventually(lambda: cluster.lab.run(["vllm-cluster", "status"]).returncode == 0, every=2)
            return traffic

        cuts = [cut() for _ in range(rounds)]
    method = f"the longest gap between answers, in the worst of {rounds} cuts; the host also runs a replica"
    name = "a router's host loses power"
    return [
        at_most(name, max(one.outage for one in cuts), 5, "s", method),
        *losses(name, cuts, [], "the other replica serves, so no engine's start is counted"),
    ]
