"""What stands between Pulumi and Docker, and between clients and the endpoint."""

import json

import pytest

from lab.deployment import output_of
from tests.deployment import faults
from tests.support import quick_config

pytestmark = pytest.mark.lab

CONFIG = quick_config()


@pytest.fixture(scope="module")
def cluster(deploy_for_module):
    return deploy_for_module(CONFIG)


@pytest.fixture
def c(cluster):
    cluster.replace_config(CONFIG)
    return cluster


def findings(c):
    found = json.loads(c.cli("check", "--json").stdout)["findings"]
    return [one for one in found if one["check"] != "tied-ranks"]


def the_finding(c, host, check, level):
    [found] = findings(c)
    assert (found["host"], found["check"], found["level"]) == (host, check, level), found
    return found["message"]


def test_a_login_that_prints_breaks_docker_and_is_refused(c):
    docker = ["docker", "--host", "ssh://root@192.0.2.12", "version"]
    c.lab.fault("worker", "login-prints", "")
    assert "prints a blank line" in the_finding(c, "worker", "login-output", "error")
    assert c.lab.run(docker).returncode
    c.lab.mend("worker", "login-prints", "")
    with faults(c, "worker login-prints"):
        assert 'worker: its login prints "Welcome to the GPU pool!"' in c.step_refuses("checks").stderr
        assert c.lab.run(docker).returncode
    c.lab.path("worker", "/root/.bashrc").write_text("[ -t 1 ] && echo one\necho two > /dev/stderr\n")
    assert findings(c) == []
    c.lab.run(docker, check=True)


def test_a_port_that_nobody_reaches_is_refused_unless_that_is_meant(c):
    with faults(c, "head closed-port 8000"):
        said = the_finding(c, "head", "serve-port", "error")
        assert "this machine cannot reach 192.0.2.11 on port 8000 (No route to host), and worker" in said
        assert "`firewall-cmd --add-port=8000/tcp`" in said and "`ufw allow 8000/tcp`" in said
        for meant in ({"serve": {"host": "127.0.0.1"}}, {"checks": {"waive": ["serve-port"]}}):
            with c.configured(**meant):
                assert output_of(c.step_passes("checks")) == ""
    with faults(c, "head closed-port 8000 192.0.2.12"):
        assert "though worker can" in the_finding(c, "head", "serve-port", "warning")


def test_one_host_and_a_port_that_the_login_cannot_borrow(c):
    c.replace_config(quick_config(1, ssh={"user": "ops"}, serve={"port": 80}))
    assert findings(c) == []
    with faults(c, "head firewall 80"):
        assert "port 80 (no answer)" in the_finding(c, "head", "serve-port", "error")
        c.lab.add_address("head", "192.0.2.111")
        c.configure(serve={"host": "192.0.2.111"})
        assert "192.0.2.111 on port 80" in the_finding(c, "head", "serve-port", "warning")


def test_behind_a_jump_host_the_port_is_dialled_from_there(c):
    c.replace_config(quick_config(1, ssh={"jump": "root@192.0.2.12"}))
    with faults(c, "head closed-port 8000 192.0.2.12"):
        assert findings(c) == []
    with faults(c, "head firewall 8000"):
        assert "(no answer)" in the_finding(c, "head", "serve-port", "warning")
    with faults(c, "head closed-port 8000"):
        assert "the jump host 192.0.2.12 cannot reach" in the_finding(c, "head", "serve-port", "warning")
        keys = c.lab.path("worker", "/home/ops/.ssh/authorized_keys")
        keys.write_text('permitopen="192.0.2.11:22" ' + keys.read_text())
        c.configure(ssh={"jump": "ops@192.0.2.12"})
        assert findings(c) == []


def test_a_cluster_that_serves_is_warned_and_refused_only_a_new_container(c):
    assert "cannot reach" not in c.up()
    with faults(c, "head closed-port 8000", "worker login-prints"):
        c.configure(serve={"args": {"max-num-seqs": 8}})
        printed = c.up()
        assert "head: the service answers on this host, but this machine cannot reach" in printed
        assert "breaks Docker over SSH at `destroy` or a new container" in printed
        c.configure(container={"shmSize": "1g"})
        assert "[login-output]\n" in c.up_fails()
    assert c.ask()
    assert len(c.starts()) == 2
