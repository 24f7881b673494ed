"""Installing Docker, on a host whose programs are scripts. The lab has apt's real plans."""

import pytest

from tests.agent.hosts import host_with
from vllm_cluster.agent.accelerators import get
from vllm_cluster.agent.checks import daemon
from vllm_cluster.agent.host import docker_setup, shell
from vllm_cluster.agent.host.folder import Folder
from vllm_cluster.agent.report import Refusal

OPENEULER = "docker-engine.aarch64  2:18.09.0-325.oe2203sp2  update"
ROCKY = "bash.x86_64  5.1.8-9.el9  baseos"
DOWN = "echo 'Cannot connect to the Docker daemon' >&2; exit 1"


@pytest.fixture
def host(tool, tmp_path, monkeypatch):
    """Returns a reader of the calls that change something."""

    def host(offers=OPENEULER, docker=None, active="inactive", enabled="", install="true"):
        tool(
            "dnf", f'case "$*" in *list*) echo "{offers}";; install*) echo "dnf $*" >>calls; {install};; esac'
        )
        states = f"is-active) echo {active};; is-enabled) echo {enabled};;"
        tool("systemctl", f'case $1 in {states} *) echo "systemctl $*" >>calls;; esac')
        if docker:
            tool("docker", docker)
        (tmp_path / "calls").touch()
        return lambda: (tmp_path / "calls").read_text().splitlines()

    monkeypatch.setattr(shell, "search_path", lambda: str(tmp_path))
    monkeypatch.setattr(shell.os, "geteuid", lambda: 0)
    monkeypatch.setattr(docker_setup, "_PID_FILE", str(tmp_path / "docker.pid"))
    monkeypatch.setattr(docker_setup, "_PROGRAMS", ("docker", "dockerd"))
    monkeypatch.setattr(docker_setup, "progress", lambda text: None)
    return host


def found(tmp_path, platform="ascend", consent=True):
    asked = host_with(platform=platform, installs_docker=consent)
    return [
        (one.check, one.level, one.message) for one in daemon.check(Folder(tmp_path), asked, get(platform))
    ]


def test_dnf_installs_what_the_host_offers_and_it_is_enabled(host, tmp_path):
    calls = host()

    [(_, level, message)] = found(tmp_path)
    assert level == "warning" and "`up` installs docker-engine 18.09.0" in message and calls() == []

    docker_setup.provide()
    assert calls() == ["dnf install -y docker-engine", "systemctl enable --now docker"]


def test_a_stopped_docker_is_only_started(host):
    calls = host(docker=DOWN, enabled="disabled")

    docker_setup.provide()

    assert calls() == ["systemctl enable --now docker"]


@pytest.mark.parametrize(
    "state",
    [
        {"docker": "true", "enabled": "disabled"},
        {"docker": "echo permission denied >&2; exit 1", "active": "active", "enabled": "disabled"},
        {"docker": DOWN, "active": "activating", "enabled": "enabled"},
        {"docker": DOWN, "enabled": "masked"},
        {"docker": DOWN},
        {"active": "active"},
    ],
)
def test_a_docker_that_runs_or_that_systemd_must_not_start_is_left_alone(host, tmp_path, state):
    calls = host(**state)

    assert docker_setup.provide() is None and calls() == []
    assert [level for _, level, _ in found(tmp_path)] == ["error"]


def test_a_daemon_that_was_started_by_hand_is_left_alone(host, tmp_path):
    calls = host(docker=DOWN, enabled="disabled")
    (tmp_path / "docker.pid").write_text("1")

    assert docker_setup.provide() is None and calls() == []


@pytest.mark.parametrize(
    ("offers", "platform", "consent", "check", "words"),
    [
        (OPENEULER, "ascend", False, "docker", "`up` can install it: add `install` to docker.allow"),
        (ROCKY, "ascend", False, "docker", "offer none of docker-ce"),
        (ROCKY, "ascend", True, "docker", "offer none of docker-ce"),
        (OPENEULER, "nvidia", True, "docker-version", "Docker 18.09.0 is too old"),
    ],
)
def test_what_would_stop_an_install_is_found_before_it(
    host, tmp_path, offers, platform, consent, check, words
):
    host(offers)

    [error] = [one for one in found(tmp_path, platform, consent) if one[1] == "error"]

    assert error[0] == check and words in error[2]


def test_a_host_without_lists_passes_the_check_and_says_why_they_do_not_come(host, tmp_path):
    host(offers="")

    assert [level for _, level, _ in found(tmp_path)] == ["warning"]
    with pytest.raises(Refusal, match="package lists cannot be fetched"):
        docker_setup.provide()


def test_a_failed_install_is_quoted_and_starts_nothing(host):
    calls = host(install="echo 'Error: Transaction test error'; exit 1")

    with pytest.raises(Refusal, match="Error: Transaction test error"):
        docker_setup.provide()

    assert calls() == ["dnf install -y docker-engine"]
