"""The API key and the tokens stay out of sight, and the endpoint can speak TLS."""

import pytest

from lab.configs import PARALLEL
from tests.support import quick_config

pytestmark = pytest.mark.lab

SECRETS = {"apiKey": "sk-first-0123456789", "hubToken": "hf-0123456789abc", "registryToken": "reg-0123456789"}
CERTIFICATE = (
    "openssl req -x509 -newkey ed25519 -nodes -subj /CN=head -keyout /etc/key.pem -out /etc/cert.pem"
)


def everything_visible(cluster):
    lab = cluster.lab
    texts = {
        "export": cluster.pulumi("stack", "export"),
        "outputs": cluster.pulumi("stack", "output"),
        "logs": cluster.cli("logs", check=True).stdout,
        "status": cluster.cli("status", "--json", check=True).stdout,
        "state": "\n".join(
            path.read_text(errors="replace") for path in lab.project.glob(".pulumi/**/*") if path.is_file()
        ),
    }
    for node in cluster.plan.nodes:
        name = node.container.name
        public_files = f"find {node.folder} -type f -perm /077 -exec cat {{}} + | tr -cd '[:print:]'"
        for command in ("ps -ewwo args", f"docker inspect {name}", f"docker logs {name} 2>&1", public_files):
            texts[f"{node.name}: {command}"] = lab.on(node.name, command).stdout
    assert [source for source, text in texts.items() if not text.strip()] == []
    return "\n".join(texts.values())


def test_secrets_show_nowhere_and_the_key_rotates_in_one_up(deploy):
    tls = {"certFile": "/etc/cert.pem", "keyFile": "/etc/key.pem"}
    cluster = deploy(quick_config(serve={"parallel": PARALLEL["ray"], "tls": tls}))
    cluster.lab.on("head", CERTIFICATE)
    for key, value in SECRETS.items():
        cluster.set_secret(key, value)

    printed = cluster.up()

    assert cluster.outputs()["url"].startswith("https://")
    assert cluster.outputs()["apiKey"] == SECRETS["apiKey"]
    assert cluster.ask()
    token = cluster.file("worker", "token").read_text()
    visible = printed + everything_visible(cluster)
    assert "supervise" in visible
    assert [secret for secret in [*SECRETS.values(), token] if secret in visible] == []
    assert {cluster.file("head", name).stat().st_mode & 0o777 for name in ("token", "api-key")} == {0o600}
    assert not cluster.file("worker", "api-key").exists()

    cluster.set_secret("apiKey", "sk-second-0123456789")
    printed = cluster.preview() + cluster.up()
    assert [secret for secret in [*SECRETS.values(), token, "sk-second"] if secret in printed] == []
    assert cluster.ask()
    cluster.api_key = SECRETS["apiKey"]
    assert not cluster.ask()

    cluster.pulumi("config", "rm", "apiKey")
    cluster.api_key = None
    assert "Anyone who can reach" in cluster.up()
    assert cluster.ask()
    assert not cluster.file("head", "api-key").exists()
