"""A stack in a running lab, driven the way an operator would."""

import contextlib
import importlib
import json
import time

import yaml

from tests.support import merged, plan_of, prefixed

PULUMI = ["pulumi", "--non-interactive", "--color", "never"]
UP = [*PULUMI, "up", "--yes", "--skip-preview"]


def eventually(condition, seconds=90):
    """Poll until it holds. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.25)
    return result


def output_of(done):
    return done.stdout + done.stderr


@contextlib.contextmanager
def faults(cluster, *descriptions):
    """Each is a host, a fault's name and its arguments."""
    with contextlib.ExitStack() as mend:
        for description in descriptions:
            cluster.lab.fault(*description.split())
            mend.callback(cluster.lab.mend, *description.split())
        yield


class Deployment:
    def __init__(self, lab, config, stack=None):
        self.lab = lab
        self.config = config
        self.stack = stack or lab.stack
        self.api_key = None

    @property
    def plan(self):
        return plan_of(self.config, self.stack, api_key=self.api_key is not None)

    def configure(self, **sections):
        self.replace_config(merged(self.config, sections))

    def replace_config(self, config):
        self.config = config
        path = self.lab.project / f"Pulumi.{self.stack}.yaml"
        document = yaml.safe_load(path.read_text()) if path.exists() else {}
        secrets = {
            k: v for k, v in document.get("config", {}).items() if isinstance(v, dict) and "secure" in v
        }
        path.write_text(yaml.safe_dump(document | {"config": prefixed(config) | secrets}, allow_unicode=True))

    def beside(self, stack, config):
        """Another stack on the same hosts."""
        other = Deployment(self.lab, config, stack)
        other.replace_config(config)
        self._succeeds([*PULUMI, "stack", "init", "--no-select", stack])
        return other

    def set_secret(self, key, value):
        self.pulumi("config", "set", "--secret", key, value)
        if key == "apiKey":
            self.api_key = value

    def pulumi(self, *arguments):
        return self._succeeds([*PULUMI, *arguments, "--stack", self.stack])

    def up(self):
        return self._succeeds([*UP, "--stack", self.stack])

    def up_fails(self):
        done = self.lab.run([*UP, "--stack", self.stack], timeout=600)
        assert done.returncode != 0, output_of(done)
        assert "Traceback" not in output_of(done), output_of(done)
        return output_of(done)

    def preview(self, *options):
        return self.pulumi("preview", "--diff", *options)

    def unchanged(self, *options):
        return self.preview("--expect-no-changes", *options)

    def destroy(self):
        return self.pulumi("destroy", "--yes", "--skip-preview")

    def outputs(self):
        argv = [*PULUMI, "stack", "output", "--json", "--show-secrets", "--stack", self.stack]
        return json.loads(self.lab.run(argv, check=True).stdout)

    def step(self, name, env=None):
        for node in self.plan.nodes:
            self.lab.on(node.name, ["install", "-d", "-o", node.login.user, node.folder])
        request = importlib.import_module(f"vllm_cluster.plan.requests.{name}").request(self.plan)
        argv = ["python", "-m", "vllm_cluster.steps", name]
        return self.lab.run(argv, input=json.dumps(request), env=env, timeout=600)

    def cli(self, *arguments, **options):
        return self.lab.run(["vllm-cluster", *arguments, "--stack", self.stack], timeout=600, **options)

    def curl_argv(self, prompt="What is the capital of France?", seconds=10, rank=None, tokens=8):
        body = {
            "model": self.plan.spec.model.served_name,
            "messages": [{"role": "user", "content": prompt}],
            "max_tokens": tokens,
            "temperature": 0,
        }
        headers = ["Content-Type: application/json"]
        headers += [f"Authorization: Bearer {self.api_key}"] if self.api_key else []
        headers += [f"X-data-parallel-rank: {rank}"] if rank is not None else []
        argv = [
            "curl",
            "-sfk",
            "-m",
            str(seconds),
            f"{self.plan.url}/chat/completions",
            "-d",
            json.dumps(body),
        ]
        return argv + [word for header in headers for word in ("-H", header)]

    def ask(self, *arguments, **options):
        """The answer's text, or "" if none came."""
        done = self.lab.run(self.curl_argv(*arguments, **options))
        return json.loads(done.stdout)["choices"][0]["message"]["content"] if done.returncode == 0 else ""

    def starts(self, host="head"):
        """Every start of the emulated engine on a host."""
        path = self.lab.path(host, "/etc/lab/engine-starts.jsonl")
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    def node(self, host):
        return next(node for node in self.plan.nodes if node.name == host)

    def file(self, host, name):
        """A file of the agent's folder."""
        return self.lab.path(host, f"{self.node(host).folder}/{name}")

    def group(self):
        """What the head's supervisor says of the group."""
        return json.loads(self.file(self.plan.head.name, "status.json").read_text())["group"]

    def serves_again(self, starts):
        """Wait until the head's engine has started that many times, and every rank answers."""
        eventually(lambda: len(self.starts(self.plan.head.name)) >= starts and self.phase() == "serving", 120)
        assert all(self.ask(rank=rank) for rank in range(self.plan.spec.serve.parallel.data))

    def phase(self):
        try:
            return self.group()["phase"]
        except (OSError, TypeError):
            return None

    def pids(self, host, pattern):
        """Processes of a lab host whose command line holds the pattern."""
        listing = self.lab.on(host, ["ps", "-eo", "pid=,args="]).stdout.splitlines()
        return [line.split()[0] for line in listing if pattern in line]

    def kill_engine(self, host):
        program = "vllm serve" if self.node(host).argv else "ray start"
        self.lab.on(host, ["kill", "-9", self.pids(host, program)[0]])

    def kill_container(self, host):
        self.lab.on(host, ["kill", "-9", *self.pids(host, ".pyz supervise")])

    def container_id(self, host):
        return self.lab.on(
            host, ["docker", "inspect", "-f", "{{.Id}}", self.node(host).container["name"]]
        ).stdout

    def files_holding(self, host, texts, *folders):
        """Not across mounts: a host sees the checkout too, wherever that is, and with it the tests' texts."""
        grep = ["grep", "-lsF", *(word for text in texts for word in ("-e", text))]
        search = ["find", *folders, "-xdev", "-type", "f", "-exec", *grep, "{}", "+"]
        return self.lab.on(host, search, check=False).stdout.split()

    def containers(self, host):
        return self.lab.on(host, ["docker", "ps", "--all", "--format", "{{.Names}}"]).stdout.split()

    def _succeeds(self, argv):
        done = self.lab.run(argv, timeout=900)
        assert done.returncode == 0, output_of(done)
        return output_of(done)
