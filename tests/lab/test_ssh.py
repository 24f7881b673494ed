"""Every way of logging in works on both providers, and host keys are checked as accept-new does."""

import json
import subprocess

import pytest

from lab.deployment import UP, eventually, output_of
from lab.paths import HOST_PYTHON
from tests.support import quick_config

pytestmark = pytest.mark.lab


def make_key(cluster, name, passphrase=""):
    """A key that takes the place of the lab's own on the head."""
    key = cluster.lab.ssh_dir / name
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", key], check=True)
    authorized = cluster.lab.on("head", "sshd -T | sed -n 's/^authorizedkeysfile //p'").stdout.split()[0]
    script = 'cd ~root && cat > "$0"'
    cluster.lab.on("head", ["bash", "-c", script, authorized], input=key.with_suffix(".pub").read_text())
    return key


def test_an_alias_a_jump_host_a_port_and_a_user_without_sudo_who_has_tcsh_and_python_3_6(deploy):
    cluster = deploy(quick_config(1, stateDir="/home/ops/it's here!now"))
    lab = cluster.lab
    lab.fault("head", "login-shell")
    lab.fault("head", "old-python")
    lab.path("head", "/home/ops/.cshrc").write_text("set noclobber\nset backslash_quote\n")
    login = ["ssh", "-o", "StrictHostKeyChecking=accept-new", "ops@192.0.2.11"]
    assert lab.run([*login, "echo $?tcsh; python3 -V"]).stdout.startswith("1\nPython 3.6.")
    (lab.ssh_dir / "known_hosts").unlink()
    lab.add_host("gate", "192.0.2.50", weights=False, image=False)
    lab.on("head", ["/usr/sbin/sshd", "-p", "2222"])
    lab.on("head", "iptables -I INPUT -p tcp -m multiport --dports 22,2222 ! -s 192.0.2.50 -j REJECT")
    (lab.ssh_dir / "config").write_text(
        "Host gpu\n HostName 192.0.2.11\n Port 2222\n User ops\n ProxyJump root@192.0.2.50\n"
    )
    cluster.configure(ssh=None, hosts=[{"name": "head", "address": "gpu"}])

    cluster.up()

    outputs = cluster.outputs()
    assert outputs["url"] == "http://192.0.2.11:8000/v1"
    assert '"choices"' in lab.run(["sh", "-c", outputs["curl"]]).stdout
    assert "[192.0.2.11]:2222" in lab.run(["ssh-keygen", "-F", "[192.0.2.11]:2222"]).stdout
    assert "startup complete" in cluster.cli("logs").stdout
    cluster.unchanged()
    text = 'it\'s "here"!now \\n\\\n$HOME `id` %s 模型\n'
    shell = ["vllm-cluster", "shell", "--", "sh", "-c", 'printf %s "$0"; cat; exit 7', text]
    done = lab.run(shell, input="typed")
    assert (done.stdout, done.returncode) == (f"{text}typed", 7)
    assert cluster.cli("check").returncode == 0
    # A repair puts its reason into the Commands' texts.
    cluster.file("head", "agent.pyz").unlink()
    cluster.up()
    assert len(cluster.starts()) == 1

    # What a killed container leaves in its cache is root's.
    container = min(cluster.containers("head"))
    lab.on("head", ["docker", "exec", container, "mkdir", "-p", "/vllm-cluster/cache/a/b"])
    lab.on("head", ["docker", "kill", container])
    cluster.destroy()
    assert cluster.containers("head") == []
    assert list(lab.path("head", cluster.config["stateDir"]).iterdir()) == []

    lab.on("head", ["mount", "--bind", "/dev/null", str(HOST_PYTHON)])
    [found] = json.loads(cluster.cli("check", "--json").stdout)["findings"]
    assert "its python3 is 3.6, and no newer one" in found["message"]


def test_keys_change_without_a_restart_and_bad_logins_are_refused(deploy):
    cluster = deploy(quick_config(1))
    lab = cluster.lab
    cluster.configure(ssh={"keyFile": str(make_key(cluster, "second key"))})
    cluster.up()

    locked, socket = make_key(cluster, "locked", passphrase="open sesame"), lab.ssh_dir / "agent"
    cluster.configure(ssh={"keyFile": None})
    assert "ssh-copy-id root@192.0.2.11" in cluster.up_fails()
    lab.popen(["ssh-agent", "-D", "-a", str(socket)], stdout=subprocess.DEVNULL)
    eventually(socket.exists)
    lab.run(["ssh-keygen", "-p", "-P", "open sesame", "-N", "", "-f", str(locked)], check=True)
    lab.env["SSH_AUTH_SOCK"] = str(socket)
    lab.run(["ssh-add", str(locked)], check=True)
    locked.unlink()
    cluster.up()
    assert len(cluster.starts()) == 1

    known = (lab.ssh_dir / "known_hosts").read_text()
    (lab.ssh_dir / "known_hosts").write_text("192.0.2.11 " + (lab.ssh_dir / "id_ed25519.pub").read_text())
    assert "its host key differs" in cluster.up_fails()
    (lab.ssh_dir / "known_hosts").write_text(known)
    cluster.destroy()
    assert cluster.containers("head") == []


def test_bad_logins_and_bad_stacks_stop_before_any_resource(deploy):
    cluster = deploy(quick_config())
    cluster.lab.fault("worker", "password-only")
    assert "worker: no key was accepted" in (printed := cluster.up_fails())
    assert "ssh-copy-id root@192.0.2.12" in printed

    placeholders = {"VLLM_CLUSTER_ALLOW_DOC_ADDRESSES": ""}
    (cluster.lab.ssh_dir / "known_hosts").unlink()
    assert " to create" in cluster.lab.run(["pulumi", "preview"], env=placeholders, check=True).stdout
    assert "hosts[0].address, hosts[1].address: a placeholder" in output_of(
        cluster.lab.run(UP, env=placeholders)
    )
    assert not (cluster.lab.ssh_dir / "known_hosts").exists()

    cluster.configure(serve={"prot": 1, "args": {"api-key": "plain"}})
    printed = cluster.up_fails()
    assert "serve.prot: unknown key. Did you mean `port`?" in printed
    assert "pulumi config set --secret apiKey" in printed
    assert "vllm-cluster:index" not in cluster.pulumi("stack", "export")
