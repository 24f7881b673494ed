"""What `init` and `kit` hand on."""

import subprocess
import sys
from contextlib import nullcontext
from unittest.mock import Mock

import pytest
from typer.testing import CliRunner

from tests.support import ROOT, RUNBOOK_STACKS
from vllm_cluster import __version__
from vllm_cluster.cli import app, discovery, kit
from vllm_cluster.cli.common import load_plan
from vllm_cluster.contract.cards import Inventory
from vllm_cluster.spec import SpecError, load_stack_file

CLEAN = (ROOT / "Pulumi.h800.yaml").read_text()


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


def test_a_clone_of_a_project_names_no_path_of_this_machine_and_installs_this_version(tmp_path):
    project, clone, site = tmp_path / "chat", tmp_path / "clone", tmp_path / "site"
    run("init", project, "--from", "h800")
    commit = "git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm all"
    subprocess.run(f"{commit} && git clone -q . {clone}", shell=True, cwd=project, check=True)
    install = [
        "pip",
        "install",
        "--quiet",
        "--no-index",
        "--no-deps",
        "--target",
        site,
        "-r",
        "requirements.txt",
    ]

    subprocess.run([sys.executable, "-m", *install], cwd=clone, check=True)

    assert (project / "venv").samefile(sys.prefix) and not (clone / "venv").is_symlink()
    texts = [file.read_text() for file in clone.iterdir() if file.is_file()]
    assert not any(path in text for text in texts for path in (sys.prefix, str(ROOT), str(tmp_path)))
    assert f"vllm-cluster=={__version__}" in (clone / "requirements.txt").read_text().splitlines()
    assert (site / "vllm_cluster/cli/init.py").read_text() == (ROOT / "vllm_cluster/cli/init.py").read_text()
    assert (site / "pulumi_vllm_cluster/program.py").is_file() and (site / "bin/vllm-cluster").is_file()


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
    facts = Inventory("nvidia", 8, ["vllm/vllm-openai:v0.18.0"])
    fleet = Mock(**{"each.return_value": dict.fromkeys(users, facts), "attempt.return_value": ({}, {})})
    monkeypatch.setattr(discovery, "connect", lambda targets: nullcontext(fleet))
    monkeypatch.setattr(discovery, "effective_config", lambda settings: {"user": users[settings.address]})

    run("init", tmp_path, "--hosts", "a,b", "--model", "/m")

    spec = load_stack_file(tmp_path / "Pulumi.main.yaml").spec
    assert (spec.ssh.user, [host.ssh.user for host in spec.hosts]) == ("ops", [None, "root"])


@pytest.mark.parametrize("name", [*RUNBOOK_STACKS, "prefill-decode"])
def test_a_template_is_the_packages_own_copy_of_the_stack_in_the_clone(name, tmp_path):
    file = f"Pulumi.{name}.yaml"

    run("init", tmp_path, "--from", name)

    assert not (ROOT / "vllm_cluster/stacks" / file).is_symlink()
    assert (tmp_path / file).read_text().partition("\n")[2] == (ROOT / file).read_text()


def test_after_an_install_from_an_index_a_kit_takes_the_same_version(tmp_path, monkeypatch):
    monkeypatch.setattr(kit, "__file__", str(tmp_path / "vllm_cluster/cli/kit.py"))
    monkeypatch.setattr(kit, "metadata", Mock(**{"distribution.return_value.read_text.return_value": None}))

    assert kit._origin() == f"vllm-cluster=={__version__}"
