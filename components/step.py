"""Work that runs on the operator's machine and can span hosts, so that one run reports on all of them."""

import os
import sys
from collections.abc import Mapping, Sequence

import pulumi
from pulumi_command import local

from vllm_cluster.steps.output import WARNING

from .commands import ANYONES, as_json, as_lines, operators_own, will_run, with_texts
from .observation import Observation

_MODULE = ["-m", "vllm_cluster.steps"]
# These requests run to hundreds of lines, and a flag changes them.
_LONG = ("checks", "preflight")
_USUAL = ["venv/bin/python", *_MODULE]


def step_command(
    name: str,
    step: str,
    request: object,
    seen: Observation,
    opts: pulumi.ResourceOptions,
    drift: str | None,
    follows: pulumi.Input[str] | None = None,
    secrets: Mapping[str, pulumi.Input[str] | None] | None = None,
    drifted: Sequence[str] = (),
    at_first: str = "",
) -> local.Command:
    """`drifted` are the step's arguments. They stay in the state, so an old one must be harmless.

    `at_first` is an argument for the run that creates the Command, and for no later one.
    """
    last, stdin = seen.state.of(f"{name}-{step}"), (as_lines if step in _LONG else as_json)(request)
    given = {key: value for key, value in (secrets or {}).items() if value is not None}
    environment = pulumi.Output.secret(given) if given else None
    given_inputs = {"stdin": stdin, "environment": environment}
    inputs = with_texts(given_inputs, step, last, drift, follows, drifted, at_first)
    runs, own = will_run(inputs, last), [_python(), *_MODULE]
    kept = last.get("interpreter", own)
    if seen.is_preview and not own == kept == _USUAL:
        own = [ANYONES, *_MODULE]
    command = local.Command(
        f"{name}-{step}",
        interpreter=operators_own(own, kept, runs),
        logging=local.Logging.STDERR,
        add_previous_output_in_env=False,
        opts=opts,
        **inputs,
    )
    if seen.failures:
        seen.failures.expect(f"{name}-{step}", opts.parent, step, stdin)
    if not seen.is_preview:
        # The state keeps a step's output, but its warnings were true only when it ran.
        ran = pulumi.Output.all(runs, command.stdout)
        ran.apply(lambda now: _show_warnings(now[1], command) if now[0] or now[1] != last["stdout"] else None)
    return command


def _python() -> str:
    """Relative where it can be, since that is the same for most colleagues."""
    relative = os.path.relpath(sys.executable)
    return sys.executable if relative.startswith("..") else relative


def _show_warnings(output: str | None, command: pulumi.Resource) -> None:
    for line in (output or "").splitlines():
        if line.startswith(WARNING):
            pulumi.log.warn(line.removeprefix(WARNING), command)
