"""What a valid stack exposes or does that its owner may not expect."""

from ..agent.engine import prompts
from ..agent.engine.vllm_versions import FIRST_WITH, lacks
from ..contract.secret_variables import SECRET
from ..platforms import vllm_release
from ..spec import ClusterSpec
from ..spec.derived import looks_secret
from . import metrics
from .stack import StackPlan
from .types import Plan

_OPEN = "Anyone who can reach {} can use it. To require a key: `pulumi config set --secret apiKey`."


def stack_warnings(stack: StackPlan) -> list[str]:
    """What several groups have in common is said once."""
    if stack.is_plain:
        return exposure_warnings(stack.groups[0])
    opening = _OPEN.format(f"{stack.origin}, or a group's own port,")
    warnings = [] if stack.groups[0].head.launch.api_key else [opening]
    of_groups = (warning for plan in stack.active for warning in _of_engine(plan))
    return [*warnings, *dict.fromkeys(of_groups), *metrics.clashes(stack)]


def exposure_warnings(plan: Plan) -> list[str]:
    is_closed = plan.head.launch.api_key or plan.spec.serve.host in ("127.0.0.1", "::1", "localhost")
    return [*([] if is_closed else [_OPEN.format(plan.origin)]), *_of_engine(plan)]


def _of_engine(plan: Plan) -> list[str]:
    serve, warnings = plan.spec.serve, []
    if serve.args.get("allowed-local-media-path") and not str(serve.args["allowed-local-media-path"]).strip(
        "/."
    ):
        warnings.append(
            "serve.args.allowed-local-media-path lets any client make the server open any file "
            "in its container. Name a folder that holds only media."
        )
    warnings += [
        f"{key} looks like a secret, and stands in clear in the stack file, previews and the state. "
        "If it is one, prefer a file on the hosts, added to container.mounts."
        for key in _secret_variables(plan.spec)
    ]
    return warnings + _fixed_start_limit(plan.spec)


def additions(plan: Plan) -> list[str]:
    """What the supervisor will add to the planned command, as far as the image's name tells."""
    release, flags = vllm_release(plan.spec.container.image), plan.head.launch.flags or {}
    if prompts.quiet_flags(flags, release) == flags:
        return []
    return [f"The supervisor adds --{prompts.QUIET_FLAG}, as vLLM {release} would log every prompt."]


def _fixed_start_limit(spec: ClusterSpec) -> list[str]:
    release = vllm_release(spec.container.image)
    if str(spec.serve.args.get("api-server-count", 1)) == "1" or not lacks(release, "ready-timeout"):
        return []
    return [
        f"With several API servers, vLLM {release} gives up on a start after ten minutes, whatever "
        "serve.timeouts.start says. If the model needs longer, remove api-server-count from serve.args, "
        f"or use vLLM {FIRST_WITH['ready-timeout']} or later."
    ]


def _secret_variables(spec: ClusterSpec) -> list[str]:
    sections = {"serve": spec.serve.env} | {f"hosts[{n}]": host.env for n, host in enumerate(spec.hosts)}
    return [
        f"{section}.env.{name}"
        for section, env in sections.items()
        for name, value in env.items()
        if value != SECRET and looks_secret(name, value)
    ]
