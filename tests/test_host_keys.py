"""The host key that Pulumi is given."""

import subprocess

import pytest

from vllm_cluster.remote import HostError
from vllm_cluster.remote.identity import _known_host_key


def test_the_advice_for_a_host_with_a_certificate_works(tmp_path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    public, known = (tmp_path / "key.pub").read_text(), tmp_path / "known_hosts"
    config = {"hostname": "a.example", "port": "22", "userknownhostsfile": known, "globalknownhostsfile": ""}
    known.write_text(f"@cert-authority *.example {public}")

    with pytest.raises(HostError, match=r"only through @cert-authority.*`a\.example`, a space"):
        _known_host_key("head", config)
    known.write_text(f"{known.read_text()}a.example {public}")

    assert public.startswith(_known_host_key("head", config))
