"""What a valid stack exposes that its owner may not expect."""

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
    return warnings
