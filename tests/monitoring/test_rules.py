"""Every alert, with promtool: when it fires, what it says, and what must not fire it."""

import re
from pathlib import Path

import pytest

from tests.monitoring import promtool
from tests.monitoring.promtool import CONFIG, GIB, History
from tests.support import ROOT
from vllm_cluster.agent.engine.patches import merge_patch
from vllm_cluster.contract import metrics
from vllm_cluster.monitoring.rules import rule_file

pytestmark = promtool.needed

NODE = "supervisor"
DAY = 86400


@pytest.fixture
def fires(tmp_path):
    """Checks all that has ever fired, each as `NAME HOST`, and the words of one that still does."""

    def check(history, *alerts, summary=None, next=None):
        rules = rule_file(history.watch)
        for rule in rules["groups"][0]["rules"]:
            # A query sees only labels, which are templates too.
            if "alert" in rule and summary and alerts[0].startswith(f"{rule['alert']} "):
                rule["labels"] |= rule["annotations"]
        ever = f'max by (alertname, host) (max_over_time(ALERTS{{alertstate="firing"}}[{history.minutes}m]))'
        wanted = {ever: [dict(zip(("alertname", "host"), one.split(), strict=True)) for one in alerts]}
        for label, text in {"summary": summary, "next": next}.items():
            if text:
                wanted[f'max by ({label}) (ALERTS{{alertstate="firing", {label}!=""}})'] = [{label: text}]
        history.expect(tmp_path, wanted, rules)

    return check


def test_every_alert_has_a_test_and_is_in_the_manual():
    names = {rule.get("alert") for rule in rule_file(History().watch)["groups"][0]["rules"]} - {None}

    assert set(re.findall(r'"([A-Z]\w+) (?:head|worker\d?)"', Path(__file__).read_text())) == names
    assert set(re.findall(r"^\| `([A-Z]\w+)` \|", (ROOT / "docs/monitoring.md").read_text(), re.M)) == names


def test_a_healthy_stack_and_a_brief_fault_fire_nothing(fires):
    fires(History().stop_serving("worker3", 5, 7))


def test_a_model_without_a_replica(fires):
    fires(
        History().stop_serving("worker3"),
        "ModelDown worker3",
        summary="No replica of code serves. The group code, with its head on worker3, is down.",
        next="Run `vllm-cluster diagnose --group code --stack s`.",
    )


def test_a_lost_replica(fires):
    summary = "small has lost the group second, with its head on worker."
    fires(History().stop_serving("worker"), "ReplicaLost worker", summary=summary)


def test_the_loss_of_one_replica_while_the_other_is_changed(fires):
    history = History().stop_serving("worker").stop_serving("head")
    history.set(NODE, "head", metrics.PLANNED, 1, 5, reason="change")

    fires(history, "ModelDown worker", "ReplicaLost worker")


def test_a_prefill_group_cannot_answer_alone(fires):
    one = {"serve": {"parallel": {"data": 1}}}
    groups = {"cluster": one | {"hosts": ["head"], "role": "prefill"}, "second": {"role": "decode"}}
    groups["third"] = {"hosts": ["worker2"], "role": "prefill"}
    split = merge_patch(CONFIG, {"groups": groups})

    fires(History(config=split).stop_serving("worker"), "ModelDown worker", "ReplicaLost worker")
    fires(History(config=split).stop_serving("head"), "ReplicaLost head")


@pytest.mark.parametrize("why", ["", " Its last failure on worker2 looks like out-of-memory."])
def test_a_group_that_gave_up(fires, why):
    history = History().stop_serving("head").set(NODE, "head", metrics.GROUP_PHASE, 1, 5, phase="down")
    if why:
        history.set(NODE, "head", metrics.LAST_FAILURE, 300, 5, cause="out-of-memory", member="worker2")

    summary = f"The group cluster, with its head on head, has given up restarting.{why}"
    fires(history, "GroupGaveUp head", "ReplicaLost head", summary=summary)


def test_three_restarts_are_a_loop_and_two_are_not(fires):
    def restarting(times):
        return History().set(NODE, "worker", metrics.RESTARTS, lambda minute: min(minute, times))

    fires(restarting(2))
    summary = "The group second, with its head on worker, has restarted 3 times in an hour."
    fires(restarting(3), "RestartLoop worker", summary=summary)


def test_a_rollback(fires):
    summary = "A change of the group second, with its head on worker, failed and was rolled back."
    fires(History().set(NODE, "worker", metrics.ROLLED_BACK, 1, 5), "RolledBack worker", summary=summary)


def test_a_worker_without_power(fires):
    history = History().silence("worker2", 5).stop_serving("head")
    history.set(NODE, "head", metrics.MEMBER_PRESENT, 0, 5, member="worker2")

    summary = "worker2 is absent from the group cluster."
    fires(history, "HostAbsent worker2", "ReplicaLost head", summary=summary)


def test_a_worker_that_only_its_head_cannot_hear(fires):
    history = History().stop_serving("head").set(NODE, "head", metrics.MEMBER_PRESENT, 0, 5, member="worker2")

    fires(history, "HostAbsent worker2", "ReplicaLost head")


def test_a_head_without_power(fires):
    fires(History().silence("worker3", 5), "HostAbsent worker3", "ModelDown worker3")


def test_a_supervisor_from_before_an_upgrade_is_no_outage(fires):
    summary = "The group code serves, but its supervisor on worker3 gives no metrics."
    fires(History().silence("worker3", kinds=[NODE]), "MetricsMissing worker3", summary=summary)


def test_a_rolling_update_with_new_containers_fires_nothing(fires):
    history = History(40)
    for start, hosts in ((2, ["head", "worker2"]), (17, ["worker"])):
        history.stop_serving(hosts[0], start, start + 15)
        history.set("router", "head", "haproxy_server_status", 1, 2, 17, server="cluster", state="DOWN")
        for host in hosts:
            history.set(NODE, host, metrics.PLANNED, 1, start, start + 15, reason="change")
            history.silence(host, start + 1, start + 4)
    overload(history, "worker", 2, 17)

    fires(history)


def test_a_group_that_has_moved_fires_nothing_while_the_next_is_changed(fires):
    history = History().silence("worker", 5).stop_serving("head")
    history.set("router", "head", "haproxy_server_status", 1, server="second", state="UP")

    fires(history.set(NODE, "head", metrics.PLANNED, 1, 5, reason="change"))


def test_a_host_that_dies_in_a_change_is_not_excused(fires):
    history = History().set(NODE, "worker3", metrics.PLANNED, 1, 4, reason="change").silence("worker3", 5)

    fires(history, "HostAbsent worker3", "ModelDown worker3")


def test_a_reboot_for_a_driver_is_excused_for_half_an_hour(fires):
    def rebooting(minutes):
        history = History(minutes).stop_serving("head", 1).set(NODE, "head", metrics.CARDS_READABLE, 0, 1)
        history.set(NODE, "head", metrics.PLANNED, 1, 1, reason="driver")
        return history.silence("head", 6, kinds=[NODE, "engine", "router"])

    fires(rebooting(34))
    fires(rebooting(40), "HostAbsent head", "ReplicaLost head", "RouterDown head")


def test_a_change_that_never_ends(fires):
    history = (
        History(130).stop_serving("worker3").set(NODE, "worker3", metrics.PLANNED, 1, 5, reason="driver")
    )

    summary = "A change has kept the group code on worker3 from serving for hours."
    fires(history, "ChangeUnfinished worker3", summary=summary)


@pytest.mark.parametrize("reason", ["stop", "pause"])
def test_a_stopped_group_fires_nothing_even_when_switched_off_for_days(fires, reason):
    history = History(26 * 60 if reason == "stop" else 20).stop_serving("worker3")
    history.set(NODE, "worker3", metrics.PLANNED, 1, 5, reason=reason)
    history.set(NODE, "worker3", metrics.CARD_HEALTHY, 0, 6, card="3")

    fires(history.silence("worker3", 12))


def test_a_group_that_was_started_again_is_watched_again(fires):
    history = (
        History().stop_serving("worker3", 2, 6).set(NODE, "worker3", metrics.PLANNED, 1, 2, 6, reason="stop")
    )

    fires(history.silence("worker3", 10), "HostAbsent worker3", "ModelDown worker3")


@pytest.mark.parametrize(
    ("metric", "value", "labels", "alert", "summary"),
    [
        (metrics.CARD_HEALTHY, 0, {"card": "3"}, "CardUnhealthy worker2", "the card 3 is broken or missing."),
        (metrics.CARDS_READABLE, 0, {}, "CardUnhealthy worker2", "the cards do not answer."),
        (metrics.LINK_UP, 0, {"link": "eth0"}, "LinkDown worker2", "the link eth0 is down."),
        (
            metrics.LINK_RATE,
            100,
            {"link": "eth0"},
            "LinkSlow worker2",
            "the link eth0 runs at a lower rate than it did this week.",
        ),
        (
            metrics.DISK_FREE,
            40 * GIB,
            {"disk": "model"},
            "DiskFilling worker2",
            "the model disk has 40GiB left.",
        ),
    ],
)
def test_a_fault_of_the_hardware(fires, metric, value, labels, alert, summary):
    fires(History().set(NODE, "worker2", metric, value, 5, **labels), alert, summary=f"worker2: {summary}")


def test_a_small_disk_that_is_half_empty_is_not_filling(fires):
    history = History().set(NODE, "head", metrics.DISK_SIZE, 40 * GIB, disk="model")

    fires(history.set(NODE, "head", metrics.DISK_FREE, 20 * GIB, disk="model"))


@pytest.mark.parametrize(
    ("kind", "whose", "command"),
    [
        (NODE, "the group cluster", "`vllm-cluster restart --group cluster --stack s`"),
        ("router-certificate", "the router", "`pulumi up`"),
    ],
)
def test_a_certificate_near_its_end(fires, kind, whose, command):
    fires(History().set(kind, "head", metrics.CERTIFICATE_END, 15 * DAY))
    fires(
        History().set(kind, "head", metrics.CERTIFICATE_END, 13 * DAY),
        "CertificateEnding head",
        summary=f"head: the certificate of {whose} ends at 1970-01-14 00:00:00 +0000 UTC.",
        next=f"Renew its files on head, and run {command}.",
    )


def fill_cache(history, host, name="kv_cache_usage_perc", queue=lambda minute: minute, span=(0, None)):
    history.set("engine", host, f"vllm:{name}", 0.97, *span, engine="0")
    return history.set("engine", host, "vllm:num_requests_waiting", queue, *span, engine="0")


def answer_slowly(history, host, per_minute=60, span=(0, None)):
    """One in ten takes longer than the last bucket of the oldest vLLM."""
    name = "vllm:time_to_first_token_seconds"
    for bound, share in {"1.0": 0.9, "10.0": 0.9, "+Inf": 1}.items():
        history.set(
            "engine", host, f"{name}_bucket", lambda at, by=share: at * per_minute * by, *span, le=bound
        )
    return history.set("engine", host, f"{name}_count", lambda minute: minute * per_minute, *span)


def overload(history, host, *span):
    answer_slowly(fill_cache(history, host, span=span), host, span=span)


@pytest.mark.parametrize("name", ["kv_cache_usage_perc", "gpu_cache_usage_perc"])
def test_a_full_cache_with_a_growing_queue(fires, name):
    fires(fill_cache(History(), "worker", name, queue=0))
    summary = "The KV cache of the group second, with its head on worker, is full, and its queue grows."
    fires(fill_cache(History(), "worker", name), "KvCacheFull worker", summary=summary)


def test_slow_first_tokens_count_only_among_many_requests(fires):
    fires(answer_slowly(History(), "worker", per_minute=2))
    summary = (
        "In the group second, with its head on worker, one request in twenty waits 10 s or more "
        "for its first token."
    )
    fires(answer_slowly(History(), "worker"), "SlowFirstTokens worker", summary=summary)


def test_a_router_that_is_down_unless_its_hosts_group_is_paused(fires):
    summary = "The router on head does not answer."
    fires(History().silence("head", 5, kinds=["router"]), "RouterDown head", summary=summary)
    paused = merge_patch(CONFIG, {"groups": {"cluster": {"paused": True}}})
    fires(History(config=paused).silence("head", 5, kinds=["router"]))


def test_a_group_that_a_router_cannot_reach(fires):
    history = History().set("router", "head", "haproxy_server_status", 1, 5, server="second", state="DOWN")

    summary = "The router on head cannot reach the group second, which serves."
    fires(history, "GroupUnreachable head", summary=summary)


def test_a_router_without_its_smg(fires):
    history = History().set("router", "head", "haproxy_server_status", 1, 5, server="to:smg", state="DOWN")

    fires(history, "SmgDown head")


def test_alerts_that_do_not_get_out(fires):
    failures = "alertmanager_notifications_failed_total"
    history = History().set("alertmanager", "head", failures, lambda minute: minute, integration="email")

    fires(history, "AlertsNotSent head", summary="Alertmanager on head cannot send alerts by email.")


def test_a_clusters_name_stays_text(fires):
    history = History(options=["--cluster", "{{ $value }} it's"]).stop_serving("worker")

    next = "Run `vllm-cluster diagnose --group second --cluster '{{ $value }} it'\"'\"'s'`."
    summary = "small has lost the group second, with its head on worker."
    fires(history, "ReplicaLost worker", summary=summary, next=next)


def test_another_stack_in_the_same_prometheus_is_not_mixed_in(fires):
    history = History().stop_serving("worker3")
    others = History().series.items()
    history.series |= {(*key[:2], key[2].replace(history.watch.cluster, "other")): all for key, all in others}

    fires(history, "ModelDown worker3")
