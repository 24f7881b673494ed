"""The tutorial and then the README, followed block by block on two servers that start bare."""

import pytest
import yaml

from lab import Lab, models
from lab.hubs import ModelHub, Registry
from lab.paths import REAL_VLLM
from tests.pages import Command, File, first_missing, steps_of
from vllm_cluster.agent.engine.patches import merge_patch

pytestmark = [
    pytest.mark.lab,
    pytest.mark.skipif(not REAL_VLLM.is_dir(), reason="the hub's client comes with real vLLM"),
]

NOT_RUN = {
    "python3 -m venv venv && . venv/bin/activate && pip install -e .": "It downloads from PyPI. "
    "test_package.py installs the project",
    "sudo make test": "It runs this test",
    "sudo make demo": "It boots a lab of its own",
    "make test-fast": "Its tests are a part of this suite",
    "sudo make test-long": "It takes too long, and boots labs of its own",
}
ASK_FIRST = ["pulumi up", "pulumi destroy"]
PAGES = ["docs/tutorial.md", "README.md"]

# The emulated image borrows the real huggingface_hub, which vLLM's images hold.
HUB_CLIENT = f"""\
import glob, importlib, sys
sys.path[:0] = glob.glob("{REAL_VLLM}/lib/python3.??/site-packages")
del sys.modules[__name__]
importlib.import_module(__name__)
"""


class Reader:
    """Types the pages' commands into one shell, and notes where they do not do what is shown."""

    def __init__(self, lab, additions):
        self.lab, self.additions = lab, additions
        self.exports = ["unset PULUMI_CONFIG_PASSPHRASE"]
        self.stack = None
        self.results = {}
        self.surprises = []

    def follow(self, page):
        """The README shortens the tutorial. What an earlier page ran on the same stack does not run again."""
        earlier = dict(self.results)
        for step in steps_of(page):
            if isinstance(step, File):
                self.write(step)
            elif step.line.startswith("export "):
                self.exports.append(step.line)
            elif step.line not in NOT_RUN:
                key = step.line, self.stack
                self.results[key] = earlier.get(key) or self.run(step.line)
                self.compare(page, step, self.results[key])

    def write(self, file):
        """An edit keeps the salt that Pulumi has added to the file."""
        path, document = self.lab.project / file.name, yaml.safe_load(file.text)
        before = yaml.safe_load(path.read_text()) if path.exists() else {}
        path.write_text(yaml.safe_dump(before | merge_patch(document, self.additions)))
        self.stack = file.name, yaml.safe_dump(document)

    def run(self, line):
        answer = " --yes --skip-preview" if line in ASK_FIRST else ""
        done = self.lab.run(["bash", "-ec", "\n".join(["exec 2>&1", *self.exports, line + answer])])
        print(f"$ {line}\n{done.stdout}")
        return done

    def compare(self, page, command, done):
        if bool(done.returncode) != ("error:" in command.shown):
            self.surprises.append(f"{page}: `{command.line}` exited with {done.returncode}")
        if missing := first_missing(command.shown, done.stdout):
            self.surprises.append(f"{page}: `{command.line}` did not print: {missing}")


def publish(lab, registry, image):
    context = lab.path("head", "/tmp/image")
    context.mkdir()
    (context / "huggingface_hub.py").write_text(HUB_CLIENT)
    recipe = f"FROM {image}\nENV LAB_REAL_VLLM={REAL_VLLM} LAB_START_SECONDS=0.3\nCOPY *.py /opt/engine/\n"
    (context / "Dockerfile").write_text(recipe)
    lab.on("head", ["docker", "build", "--tag", "published", "/tmp/image"])
    registry.push("head", "published", image)


def test_only_commands_that_are_shown_are_excused():
    shown = {step.line for page in PAGES for step in steps_of(page) if isinstance(step, Command)}

    assert set(NOT_RUN) <= shown


def test_the_tutorial_and_the_readme_do_what_they_show(tmp_path):
    first = next(step for step in steps_of(PAGES[0]) if isinstance(step, File))
    config = yaml.safe_load(first.text)["config"]
    (tmp_path / "Pulumi.hosts.yaml").write_text(first.text)
    models.install(tmp_path / "model", "small")
    bare = {"driver": {"head": None, "worker": None}, "weights_on": [], "images_on": ["head"]}
    with (
        Lab.up(tmp_path / "Pulumi.hosts.yaml", directory=tmp_path / "lab", **bare) as lab,
        Registry(lab) as registry,
        ModelHub(lab, {config["vllm-cluster:model"]["source"]["repo"]: tmp_path / "model"}) as hub,
    ):
        publish(lab, registry, config["vllm-cluster:container"]["image"])
        for host in lab.hosts:
            lab.fault(host, "no-docker")
            lab.mend(host, "no-headers")
        # The lab has no internet, so each stack file gains these two keys.
        sources = {
            "vllm-cluster:container": {"mirror": registry.address},
            "vllm-cluster:model": {"source": {"endpoint": hub.url}},
        }

        reader = Reader(lab, {"config": sources})

        for page in PAGES:
            reader.follow(page)

        assert reader.surprises == []
        for host in lab.hosts:
            assert lab.on(host, ["docker", "ps", "--all", "--quiet"]).stdout == ""
            assert lab.path(host, config["vllm-cluster:model"]["path"] + "/config.json").exists()
