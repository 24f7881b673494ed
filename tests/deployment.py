"""A deployment with what only tests need: single steps, expected failures, and a look at the hosts."""

import contextlib
import json
import tempfile

from lab import deployment
from lab.deployment import PULUMI, UP, output_of
from vllm_cluster.contract.codec import dumps
from vllm_cluster.contract.files import private_folder
from vllm_cluster.plan.requests import BY_STEP, driver

STEP = ["python", "-m", "vllm_cluster.steps"]


@contextlib.contextmanager
def faults(cluster, *descriptions):
    """Each is a host, a fault's name and its arguments."""
    with contextlib.ExitStack() as mend:
        for description in descriptions:
            cluster.lab.fault(*description.split())
            mend.callback(cluster.lab.mend, *description.split())
        yield


class Deployment(deployment.Deployment):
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
        return self.lab.run([*STEP, name], input=self._prepare_step(name), env=env, timeout=600)

    def step_passes(self, name, env=None):
        done = self.step(name, env)
        assert done.returncode == 0, output_of(done)
        return done

    def step_refuses(self, name, env=None):
        done = self.step(name, env)
        assert done.returncode == 1 and "Traceback" not in done.stderr, output_of(done)
        return done

    def start_step(self, name, env=None, **options):
        """The step's process, still running."""
        with tempfile.TemporaryFile("w+") as request:
            request.write(self._prepare_step(name))
            request.seek(0)
            return self.lab.popen([*STEP, name], env, stdin=request, text=True, **options)

    def _prepare_step(self, name):
        """Makes the folders that `Host` would, and returns the request. The driver's is for the head."""
        plan = self.plan
        for node in plan.nodes:
            self.lab.on(
                node.name, ["install", "-d", "-o", node.login.user, node.folder, private_folder(node.folder)]
            )
        return dumps(driver.request(plan, plan.head) if name == "driver" else BY_STEP[name](plan))

    def cli(self, *arguments, **options):
        return self.lab.run(["vllm-cluster", *arguments, "--stack", self.stack], timeout=600, **options)

    def status(self):
        return json.loads(self.cli("status", "--json").stdout)

    def serves_again(self, starts):
        self.await_serving(starts)
        assert self.every_rank_answers()

    def container_id(self, host):
        return self.lab.on(
            host, ["docker", "inspect", "-f", "{{.Id}}", self.node(host).container.name]
        ).stdout

    def files_holding(self, host, texts, *folders):
        """Not across mounts: a host sees the checkout too, wherever that is, and with it the tests' texts."""
        grep = ["grep", "-lsF", *(word for text in texts for word in ("-e", text))]
        search = ["find", *folders, "-xdev", "-type", "f", "-exec", *grep, "{}", "+"]
        return self.lab.on(host, search, check=False).stdout.split()

    def containers(self, host):
        return self.lab.on(host, ["docker", "ps", "--all", "--format", "{{.Names}}"]).stdout.split()
