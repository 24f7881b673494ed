"""The project as users install it: from its wheel, in an offline kit, and from git."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from lab import models
from lab.configs import stack_config, write_stack
from lab.deployment import PULUMI, UP, output_of
from tests.lab.monitoring_tools import await_targets
from tests.support import ROOT

pytestmark = pytest.mark.lab

EDITED_ADDRESS = "198.51.100.77"
STACK = "ascend-single"
# What its user adds to that stack.
ADDED = {
    "hosts": [{"name": "head", "address": "192.0.2.11"}],
    "groups": {
        "low": {"hosts": [{"name": "head", "devices": "0-3"}]},
        "high": {"hosts": [{"name": "head", "devices": "4-7"}]},
    },
    "serve": {"env": {"LAB_START_SECONDS": 0.3}},
    "router": {"hosts": ["head"]},
    "monitoring": {"host": "head", "interval": 2},
}
# Two supervisors, two engines, the router and Alertmanager.
TARGETS = 6
UV = [sys.executable, "-m", "uv"]


def run(*argv, **options):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
    assert done.returncode == 0, output_of(done)
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The working tree as a git repository of its own, with a stack that its user has edited."""
    folder = tmp_path_factory.mktemp("source")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    edited = folder / "Pulumi.h800.yaml"
    edited.write_text(edited.read_text().replace("192.0.2.11", EDITED_ADDRESS))
    commit = "git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm all"
    run("sh", "-c", commit, cwd=folder)
    return folder


def assert_holds_the_product_alone(wheel, source):
    """No lab, and no edit of the clone's stacks."""
    tracked = run("git", "ls-files", "vllm_cluster", "components", cwd=source).split()
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert packed == {name.replace("components/", "pulumi_vllm_cluster/") for name in tracked}
    assert {"vllm_cluster/py.typed", "pulumi_vllm_cluster/py.typed"} <= packed
    assert EDITED_ADDRESS in (source / "Pulumi.h800.yaml").read_text()
    assert b"192.0.2.11" in zipfile.ZipFile(wheel).read("vllm_cluster/stacks/Pulumi.h800.yaml")


def assert_mypy_finds_an_editable_install(source, folder):
    python = folder / "editable/bin/python"
    run(*UV, "venv", "--python", sys.executable, folder / "editable")
    run(*UV, "pip", "install", "--python", python, "--no-deps", "--editable", source)
    program = "from pulumi_vllm_cluster import main\nreveal_type(main)"
    said = run(sys.executable, "-m", "mypy", "--python-executable", python, "-c", program, cwd=folder)
    assert "def () -> pulumi_vllm_cluster.cluster.Cluster" in said


def assert_serves_from_init(cluster, folder, env):
    def there(*argv):
        return cluster.lab.run(argv, env=env, cwd=folder, check=True).stdout

    folder.mkdir()
    there("vllm-cluster", "init", ".", "--from", STACK)
    write_stack(folder, STACK, stack_config(str(folder / f"Pulumi.{STACK}.yaml"), **ADDED))
    there(*PULUMI, "stack", "init", STACK)
    there(*UP)

    assert json.loads(there(*PULUMI, "stack", "output", "--json"))["url"] == "http://192.0.2.11:8080/v1"
    assert list(folder.glob(".pulumi/**/*.json")) and not list(folder.glob(".pulumi/**/*.attrs"))
    assert "Paris" in cluster.ask()
    assert there("vllm-cluster", "chat", "Hello").strip()
    await_targets(cluster, TARGETS)
    there(*PULUMI, "destroy", "--yes", "--skip-preview")


def test_the_wheel_installs_from_a_kit_and_serves_with_no_network(deploy, source, tmp_path):
    run(sys.executable, "-m", "build", "--installer", "uv", "--outdir", tmp_path / "dist", source)
    [wheel] = tmp_path.glob("dist/*.whl")
    assert_holds_the_product_alone(wheel, source)

    cluster = deploy(stack_config(STACK, **ADDED))
    lab, kit = cluster.lab, tmp_path / "vllm-cluster-kit"
    tools = {"PATH": lab.env["PATH"], "PULUMI_HOME": lab.env["PULUMI_HOME"]}
    run("vllm-cluster", "kit", tmp_path / "kit.tar", "--source", wheel, env=os.environ | tools)
    env = {"PULUMI_HOME": str(tmp_path / "home"), "PYTHON": os.path.realpath(sys.executable)}
    lab.run(["tar", "xf", "kit.tar"], cwd=tmp_path, check=True)
    packed = next(kit.glob("wheels/vllm_cluster*"))
    whole = packed.read_bytes()
    packed.write_bytes(whole[:-1])
    assert "The kit is damaged" in lab.run(["sh", f"{kit}/install.sh"], env=env).stderr
    packed.write_bytes(whole)
    # Most of what pip would compile is never imported.
    lab.run(["sh", f"{kit}/install.sh"], env=env | {"PIP_COMPILE": "false"}, check=True)

    env["PATH"] = f"{kit}/bin:{kit}/venv/bin:/usr/bin:/bin"
    assert_serves_from_init(cluster, tmp_path / "project", env)


def test_a_git_url_installs_and_serves_and_a_program_uses_cluster_twice(deploy, source, tmp_path):
    cluster = deploy(stack_config(STACK, **ADDED))
    lab, venv, project = cluster.lab, tmp_path / "venv", tmp_path / "project"
    run(*UV, "venv", "--python", sys.executable, venv)
    run(*UV, "pip", "install", "--python", venv / "bin/python", "pip", f"git+file://{source}")
    env = {"PATH": f"{venv}/bin:{lab.env['PATH']}"}

    assert_serves_from_init(cluster, project, env)

    for name in ("chat", "code"):
        models.install(lab.path("head", f"/data/{name}"), name)
    shutil.copy(ROOT / "examples/two_models.py", project / "__main__.py")
    lab.run(UP, env=env, cwd=project, check=True)
    urls = json.loads(lab.run([*PULUMI, "stack", "output", "--json"], cwd=project).stdout)
    assert set(urls) == {"chat", "code"}
    for name, url in urls.items():
        assert json.loads(lab.run(["curl", "-s", f"{url}/models"]).stdout)["data"][0]["id"] == name
    assert_mypy_finds_an_editable_install(source, tmp_path)
