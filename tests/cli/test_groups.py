"""The commands on a stack with groups and routers. Hosts answer from a table."""

import json
from contextlib import contextmanager, nullcontext
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from lab.configs import replicas_config, stack_plan_of, write_stack
from tests.cli.test_plan import LLAMA_8B
from tests.steps.fake import FakeHost
from vllm_cluster.agent.accelerators import read_cards
from vllm_cluster.agent.engine.logs import of_run
from vllm_cluster.agent.engine.patches import merge_patch
from vllm_cluster.agent.host import memory
from vllm_cluster.agent.router import control as router
from vllm_cluster.agent.router import report
from vllm_cluster.agent.service import control, endpoint, running
from vllm_cluster.cli import app, common, power, service, shell
from vllm_cluster.cli.groups import generating
from vllm_cluster.contract.cards import Cards
from vllm_cluster.contract.router import RouterStatus, RouteStatus, Settings, SharedAddress
from vllm_cluster.contract.service import Running
from vllm_cluster.contract.status import PAUSE, GroupStatus, NodeStatus, Status
from vllm_cluster.remote import HostError

CONFIG = replicas_config(router={"hosts": ["head", "worker"]})
PAUSED = {"groups": {"second": {"paused": True}}}
EMBED = {"hosts": ["head"], "model": {"path": "/models/bge", "task": "embed"}, "serve": {"port": 8001}}
SERVING = Status(node=NodeStatus(phase="running"), group=GroupStatus(phase="serving", serving="r"))
DOWN = Status(group=GroupStatus(phase="down"))


class Site:
    """`CONFIG` is deployed, whatever the stack file says."""

    def __init__(self, folder):
        self.folder, self.stack = folder, stack_plan_of(CONFIG)
        self.status = {"cluster": SERVING, "second": SERVING}
        self.logs, self.holds, self.dead, self.logins = {}, {}, set(), []
        self.settings = Settings(8080, "haproxy", self.stack.routes)
        seen = RouterStatus(True, False, {name: RouteStatus("up", 3) for name in self.status})
        self.routers = {"head": seen, "worker": seen}

    def run(self, *arguments, edit=None):
        file = write_stack(self.folder, "test", merge_patch(CONFIG, edit or {}))
        return CliRunner().invoke(app, [*arguments, "--stack", str(file)])

    def shown(self, *arguments, edit=None):
        text, done = (self.run("status", *arguments, *more, edit=edit) for more in ([], ["--json"]))
        assert text.exit_code == done.exit_code and not isinstance(text.exception, Exception)
        return done.exit_code, json.loads(done.stdout)

    def session(self, target, *_):
        name, group = target.name.rpartition("/")[2], target.folder.partition(".")[2] or "cluster"
        host = FakeHost(target, self._of_router(name) if group == "router" else self._of_group(group))

        def login(timeout=None):
            self.logins.append((group, timeout))
            if name in self.dead:
                raise HostError(f"{target.name}: no route.")
            return host

        host.open = login
        return host

    def _of_router(self, name):
        return {router.read: self.routers[name], report.settings: self.routers[name] and self.settings}

    def _of_group(self, group):
        status, holds = self.status.get(group), self.holds.get(group, [])
        launch = self.stack.group(group).head.launch if status else None
        return {
            running.read: Running(launch, status, holds),
            running.disk_problem: None,
            control.status: status,
            control.next_status: status,
            control.holds: ["stop"],
            endpoint.active: launch,
            endpoint.load: None,
            endpoint.logs_prompts_unasked: False,
            memory.read: {"MemTotal": 4096, "MemAvailable": 1024},
            read_cards: Cards(None, []),
            of_run: self.logs.get(group, ""),
        }


@pytest.fixture
def site(tmp_path, monkeypatch):
    site = Site(tmp_path)
    monkeypatch.setattr(common, "Session", site.session)
    monkeypatch.setattr(service, "earlier_hosts", lambda *_: [])
    monkeypatch.setattr(power, "hold_lease", lambda *_: None)
    return site


def phases(shown):
    return [view["phase"] for view in (*shown["groups"].values(), *shown["routers"])]


@pytest.mark.parametrize(
    "command",
    ["plan", "check", "status", "logs", "diagnose", "chat", "shell", "bench", "restart", "stop", "start"],
)
def test_an_unknown_group_is_bad_input(site, command):
    done = site.run(command, "--group", "third")

    assert (done.exit_code, site.logins) == (2, []) and "Name one of cluster, second." in done.stderr


@pytest.mark.parametrize("command", ["check", "chat", "bench", "restart", "stop", "start"])
def test_a_paused_group_is_refused_with_the_next_step(site, command):
    done = site.run(command, "--group", "second", edit=PAUSED)

    assert (done.exit_code, site.logins) == (2, []) and "Remove `paused: true`" in done.stderr


def test_plan_has_every_group_and_router(site):
    shown = json.loads(site.run("plan", "--json", edit=PAUSED).stdout)
    text, script = site.run("plan").stdout, site.run("plan", "--script", edit=PAUSED).stdout

    assert [(node["group"], node["name"]) for node in shown["nodes"]] == [
        ("cluster", "head"),
        ("second", "worker"),
    ]
    assert [group["paused"] for group in shown["groups"].values()] == [False, True]
    assert (shown["url"], len(shown["routers"])) == ("http://192.0.2.11:8080/v1", 2)
    assert "worker (router) at 192.0.2.12:8080" in text and "Group second" in text
    assert "On head" in script and "On worker" not in script


def test_the_memory_of_each_group_is_judged_by_its_own_flags(site, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(LLAMA_8B))
    asked = ["plan", "--json", "--model-config", str(tmp_path), "--device-gib", "24"]

    tight = site.run(
        *asked, edit={"groups": {"second": {"serve": {"args": {"gpu-memory-utilization": 0.3}}}}}
    )
    mixed = site.run(*asked, edit={"groups": {"embed": EMBED}})

    shown = json.loads(tight.stdout)
    assert tight.exit_code == 1 and shown["memory"]["problems"]
    assert [bool(group["memory"]["problems"]) for group in shown["groups"].values()] == [False, True]
    assert mixed.exit_code == 2 and "different models" in mixed.stderr


def test_chat_and_shell_choose_the_group_that_is_meant(site):
    stack = stack_plan_of(merge_patch(CONFIG, {"groups": {"embed": EMBED, "cluster": {"paused": True}}}))

    assert generating(stack, None).group == "second"
    assert shell._chosen(stack, None, None).name == "worker"
    assert shell._chosen(stack, None, "head") is stack.group("embed").head
    for arguments, advice in [
        (["shell", "--host", "head"], "Name one of cluster, embed."),
        (["chat", "--group", "embed"], "Name one of cluster, second with --group."),
        (["logs", "--group", "second", "--host", "head"], "Name one of worker."),
        (["logs", "--group", "router", "--host", "other"], "Name one of head, worker."),
    ]:
        done = site.run(*arguments, edit={"groups": {"embed": EMBED}})
        assert done.exit_code == 2 and advice in done.stderr


def test_status_has_the_routers_url_and_each_groups_own(site):
    code, shown = site.shown()

    assert (code, shown["url"], shown["notes"]) == (0, "http://192.0.2.11:8080/v1", [])
    assert shown["groups"]["second"]["url"] == "http://192.0.2.12:8000/v1"
    assert shown["routers"][1]["groups"]["second"] == {"state": "up", "requests": 3, "check": ""}
    assert site.shown("--group", "second")[1]["nodes"][0]["name"] == "worker"


def test_any_group_or_router_that_is_down_is_a_finding(site):
    site.status["second"] = DOWN
    code, shown = site.shown()
    assert (code, shown["phase"], phases(shown)) == (1, "serving", ["serving", "down", "running", "running"])
    assert site.shown("--group", "cluster")[0] == 0

    site.status["second"], site.routers["worker"] = SERVING, RouterStatus(False, False, {})
    code, shown = site.shown()
    assert (code, phases(shown)) == (1, ["serving", "serving", "running", "down"])


@pytest.mark.parametrize(("holders", "code", "note"), [(0, 1, "No router"), (1, 0, ""), (2, 0, "VRRP")])
def test_status_says_who_holds_the_address(site, holders, code, note):
    site.settings = replace(site.settings, shared=SharedAddress("192.0.2.100", None, list(site.routers)))
    for name in list(site.routers)[:holders]:
        site.routers[name] = replace(site.routers[name], holds_address=True)
    edit = {"router": {"address": "192.0.2.100"}}

    found, shown = site.shown(edit=edit)

    assert (found, shown["url"], len(shown["notes"])) == (code, "http://192.0.2.100:8080/v1", bool(note))
    assert note in "".join(shown["notes"])
    assert site.run("status", edit=edit).stdout.count(", holds 192.0.2.100") == holders


def test_a_paused_groups_dead_host_is_dialled_briefly_and_is_no_finding(site):
    site.dead.add("worker")

    code, shown = site.shown(edit=PAUSED | {"router": {"hosts": ["head"]}})

    assert (code, phases(shown)) == (0, ["serving", "paused", "running"])
    assert {seconds for group, seconds in site.logins if group == "second"} == {common.BRIEF_LOGIN_SECONDS}


def test_status_shows_what_runs_until_an_edit_is_deployed(site):
    _, shown = site.shown(edit=PAUSED | {"router": {"port": 9000}})
    assert (shown["url"], shown["groups"]["second"]["phase"]) == ("http://192.0.2.11:8080/v1", "serving")
    assert ":9000/v1" in shown["notes"][0] and "still runs" in shown["groups"]["second"]["notes"][-1]

    code, shown = site.shown(edit={"groups": {"second": None, "third": {"hosts": ["worker"]}}})
    assert (code, shown["groups"]["third"]["phase"]) == (1, "absent")
    assert "still have second" in shown["notes"][0] and "do not have third" in shown["notes"][1]

    site.status["second"], site.holds["second"] = Status(node=NodeStatus(held=PAUSE)), [PAUSE]
    site.routers = dict.fromkeys(site.routers)
    code, shown = site.shown()
    assert (code, phases(shown)) == (1, ["serving", "paused", "absent", "absent"])
    assert shown["url"] == "http://192.0.2.11:8000/v1"


def test_each_group_is_diagnosed_by_itself(site):
    site.logs = dict.fromkeys(site.status, "vllm: error: unrecognized arguments: --device cuda\n")

    findings = json.loads(site.run("diagnose", "--json").stdout)["findings"]

    assert [found["evidence"].partition(":")[0] for found in findings] == ["cluster/head", "second/worker"]


@pytest.fixture
def events(site, monkeypatch):
    """A group whose log is `bad` does not come back."""
    events = []

    @contextmanager
    def taken_out(rolling, say, **_):
        events.append(f"out {rolling.stops[0].group}")
        yield
        events.append("back")

    def activate(fleet, *_):
        events.append(f"start {fleet.head.name}")
        if fleet.head.call(of_run) == "bad":
            raise HostError("The service did not come up.")

    monkeypatch.setattr(
        power, "taken_out", lambda one, *a, **k: taken_out(one, *a, **k) if one else nullcontext()
    )
    monkeypatch.setattr(power.activation, "activate", activate)
    return events


def test_restart_takes_one_group_at_a_time_and_begins_with_one_that_is_down(site, events):
    site.status["second"] = DOWN

    assert site.run("restart").exit_code == 0
    assert events == ["out second", "start worker", "back", "out cluster", "start head", "back"]


def test_a_failed_restart_leaves_the_rest_alone(site, events):
    site.logs["cluster"] = "bad"

    done = site.run("restart")

    assert events == ["out cluster", "start head"]
    assert str(done.exception) == "cluster: The service did not come up.\nNot restarted: second."


@pytest.mark.parametrize("command", ["restart", "stop", "start"])
def test_a_dead_host_stops_all_unless_its_group_is_left_out(site, events, command):
    site.dead.add("worker")

    assert "--group" in str(site.run(command).exception) and events == []
    assert site.run(command, edit=PAUSED).exit_code == site.run(command, "--group", "cluster").exit_code == 0
