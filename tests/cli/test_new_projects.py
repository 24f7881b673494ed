"""What `init` and `kit` hand on."""

import base64
import hashlib
import tarfile
import zipfile
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import Mock

import pytest
import yaml
from typer.testing import CliRunner

from tests.support import ROOT
from vllm_cluster import __version__
from vllm_cluster.cli import app, discovery, kit, shipped
from vllm_cluster.cli.common import load_plan
from vllm_cluster.spec import SpecError, load_stack_file

CLEAN = (ROOT / "Pulumi.h800.yaml").read_text()
IN_USE = f"encryptionsalt: v1:salt\n{CLEAN}  vllm-cluster:apiKey:\n    secure: v1:cipher\n"


def run(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.stderr


def test_projects_in_different_folders_are_different_clusters(tmp_path):
    folders = [tmp_path / name for name in ("chat", "code", "对话", "代码", "a b", "a-b", "1.10", "docker")]
    for folder in folders:
        run("init", folder, "--from", "h800")

    names = [load_stack_file(folder / "Pulumi.h800.yaml").project for folder in folders]

    assert (names[0], names[-2]) == ("chat", "1.10")
    assert "docker" not in names and all(name.isascii() and " " not in name for name in names)
    assert len({load_plan(folder / "Pulumi.h800.yaml").cluster for folder in folders}) == len(folders)


def test_keys_may_have_the_projects_prefix_but_not_both(tmp_path):
    run("init", tmp_path / "chat", "--from", "h800")
    stack = tmp_path / "chat/Pulumi.h800.yaml"

    stack.write_text(f"{CLEAN}  chat:apiKey: {{secure: 'v1:cipher'}}\n")
    assert load_stack_file(stack).secrets == {"apiKey"}
    stack.write_text(f"{CLEAN}  chat:serve: {{port: 9000}}\n")
    with pytest.raises(SpecError, match="`vllm-cluster:serve` and `chat:serve`"):
        load_stack_file(stack)


def test_init_writes_the_logins_that_ssh_used(tmp_path, monkeypatch):
    users = {"a": "ops", "b": "root"}
    facts = {"platform": "nvidia", "cards": 8, "images": ["vllm/vllm-openai:v0.18.0"]}
    fleet = Mock(**{"each.return_value": dict.fromkeys(users, facts)})
    monkeypatch.setattr(discovery, "connect", lambda targets: nullcontext(fleet))
    monkeypatch.setattr(discovery, "effective_config", lambda settings: {"user": users[settings["address"]]})

    run("init", tmp_path, "--hosts", "a,b", "--model", "/m")

    spec = load_stack_file(tmp_path / "Pulumi.main.yaml").spec
    assert (spec.ssh.user, [host.ssh.user for host in spec.hosts]) == ("ops", [None, "root"])


def test_init_leaves_a_clones_secrets_behind_and_keeps_the_comments(tmp_path, monkeypatch):
    (tmp_path / "Pulumi.h800.yaml").write_text(IN_USE)
    monkeypatch.setattr(shipped, "SHIPPED", tmp_path)

    run("init", tmp_path / "new", "--from", "h800")

    assert (tmp_path / "new/Pulumi.h800.yaml").read_text().partition("\n")[2] == CLEAN


def test_secrets_leave_a_stack_in_flow_style_too():
    text = yaml.safe_dump(yaml.safe_load(IN_USE), default_flow_style=True, width=10_000)

    assert yaml.safe_load(shipped.without_secrets(text, "test")) == yaml.safe_load(CLEAN)


def test_a_kit_holds_no_secret_and_its_wheel_stays_whole(tmp_path, monkeypatch):
    stack, record = "vllm_cluster/stacks/Pulumi.h800.yaml", "vllm_cluster-1.dist-info/RECORD"

    def line(text):
        digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")
        return f"{stack},sha256={digest},{len(text.encode())}\n"

    def pip_wheel(argv):
        wheels = Path(argv[argv.index("--wheel-dir") + 1])
        wheels.mkdir(parents=True)
        with zipfile.ZipFile(wheels / "vllm_cluster-1-py3-none-any.whl", "w") as wheel:
            wheel.writestr(stack, IN_USE)
            wheel.writestr(record, line(IN_USE))

    monkeypatch.setattr(kit, "_add_pulumi", lambda root: None)
    monkeypatch.setattr(kit, "_run", pip_wheel)

    run("kit", tmp_path / "site.tar")

    with tarfile.open(tmp_path / "site.tar") as packed:
        wheel = zipfile.ZipFile(packed.extractfile("vllm-cluster-kit/wheels/vllm_cluster-1-py3-none-any.whl"))
        assert (wheel.read(stack).decode(), wheel.read(record).decode()) == (CLEAN, line(CLEAN))


def test_after_an_install_from_an_index_a_kit_takes_the_same_version(tmp_path, monkeypatch):
    monkeypatch.setattr(kit, "__file__", str(tmp_path / "vllm_cluster/cli/kit.py"))
    monkeypatch.setattr(kit, "metadata", Mock(**{"distribution.return_value.read_text.return_value": None}))

    assert kit._origin() == f"vllm-cluster=={__version__}"
