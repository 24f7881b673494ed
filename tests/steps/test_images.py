"""Where each host's image comes from, given who has what."""

import pytest

from tests.steps.fake import FakeHost, connect_to
from vllm_cluster.agent.images import identity, obtain, stream
from vllm_cluster.contract.images import Image, Request
from vllm_cluster.contract.target import Ssh
from vllm_cluster.contract.transfer import PeerHost, Proxy
from vllm_cluster.remote import HostError
from vllm_cluster.steps import images

IMAGE = Image("sha256:1111", "same", 10, {})
BY_DIGEST = "engine@sha256:" + "0" * 64


class Host(FakeHost):
    def __init__(self, name, image=None, archive=False, pull_fails=None):
        self.image, self.got = image, None
        answers = {
            identity.inspected: lambda **_: self.image,
            obtain.has_archive: archive,
            obtain.load: lambda **_: self.get("archive"),
            obtain.pull: HostError(f"{name}: {pull_fails}") if pull_fails else lambda **_: self.get("pull"),
            stream.offer: 4000,
            stream.receive: lambda peer, **_: self.get(peer.name),
        }
        super().__init__(PeerHost(name, Ssh(name), "/folder", name), answers)

    def get(self, source):
        self.image, self.got = IMAGE, source


@pytest.fixture
def run(monkeypatch):
    def run(facts, image="engine:1", **keys):
        hosts = [Host(name, **own) for name, own in zip("abcd", facts, strict=False)]
        connect_to(monkeypatch, images, *hosts)
        images.run(Request(image, [host.target for host in hosts], **keys))
        return [host.got for host in hosts]

    monkeypatch.delenv(images.TOKEN, raising=False)
    return run


HAS, LACKS = {"image": IMAGE}, {}
UNREACHED = {"pull_fails": f"cannot pull. {obtain.UNREACHED} no proxy."}
PROXY = Proxy("http://proxy.example.com:3128", None, [])


@pytest.mark.parametrize(
    ("facts", "keys", "sources"),
    [
        ([HAS, HAS], {}, [None, None]),
        ([HAS, {"image": Image("sha256:2222", "same", 4, {})}], {}, [None, None]),
        ([LACKS, HAS], {"archive": "/a.tar"}, ["b", None]),
        ([HAS, LACKS, LACKS, LACKS], {}, [None, "a", "a", "b"]),
        ([LACKS, LACKS], {}, ["pull", "a"]),
        ([UNREACHED, LACKS], {}, ["b", "pull"]),
        ([LACKS, {"archive": True}], {"archive": "/a.tar"}, ["b", "archive"]),
        ([HAS, LACKS, LACKS], {"image": BY_DIGEST}, [None, "pull", "pull"]),
        ([HAS, HAS], {"image": BY_DIGEST, "mirror": "m.example.com"}, [None, None]),
    ],
)
def test_sources(run, facts, keys, sources):
    assert run(facts, **keys) == sources


@pytest.mark.parametrize(
    ("facts", "keys", "message"),
    [
        ([HAS, {"image": Image("sha256:2222", "other", 10, {})}], {}, "a has 1111, b has 2222"),
        ([LACKS], {"archive": "/a.tar"}, "no host has /a.tar"),
        ([LACKS], {"image": "0123456789ab"}, "an id cannot be pulled"),
        ([LACKS], {"image": BY_DIGEST, "mirror": "m.example.com"}, "image to m.example.com/engine@"),
        ([LACKS], {"registry_user": "me"}, "go together"),
        ([UNREACHED, UNREACHED], {"proxy": PROXY}, "HTTPS_PROXY=http://proxy.example.com:3128"),
        ([UNREACHED, {"pull_fails": "denied"}], {"proxy": PROXY}, "no proxy.\nb: denied$"),
    ],
)
def test_refusals(run, facts, keys, message):
    with pytest.raises(HostError, match=message):
        run(facts, **keys)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"image": "engine:1", "archive": "/container.image"},
            "^router.archive: no host has /container.image",
        ),
        ({"image": "0123456789ab"}, "^router.smgImage: no host has .* or set router.archive"),
        ({"image": BY_DIGEST, "mirror": "m.example.com"}, "^container.mirror: .* set router.smgImage to"),
    ],
)
def test_another_programs_image_is_refused_by_its_own_keys(monkeypatch, keys, message):
    host = Host("a")
    connect_to(monkeypatch, images, host)
    monkeypatch.setenv(images.TOKEN, "")

    with pytest.raises(HostError, match=message):
        images.bring_each({"router.smgImage": Request(hosts=[host.target], **keys)})
