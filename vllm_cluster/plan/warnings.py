"""What a valid stack exposes that its owner may not expect."""

from ..spec import ClusterSpec
from ..spec.derived import looks_secret
from .types import Plan


def exposure_warnings(plan: Plan) -> list[str]:
    serve, warnings = plan.spec.serve, []
    if not plan.head.launch["apiKey"] and serve.host not in ("127.0.0.1", "::1", "localhost"):
        warnings.append(
            f"Anyone who can reach {plan.origin} can use it. "
            "To require a key: `pulumi config set --secret apiKey`."
        )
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
    return warnings


def _secret_variables(spec: ClusterSpec) -> list[str]:
    sections = {"serve": spec.serve.env} | {f"hosts[{n}]": host.env for n, host in enumerate(spec.hosts)}
    return [
        f"{section}.env.{name}"
        for section, env in sections.items()
        for name, value in env.items()
        if looks_secret(name, value)
    ]
