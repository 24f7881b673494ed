import functools
import json
import os
import subprocess
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from vllm_cluster.agent.host.folder import Folder, locked
from vllm_cluster.agent.report import Refusal
from vllm_cluster.agent.transfer import channel, crc, locks, meter, send, wire
from vllm_cluster.agent.transfer.pieces import PIECE, entry_of, pieces_of, shares
from vllm_cluster.agent.transfer.receive import receive
from vllm_cluster.agent.transfer.store import Store
from vllm_cluster.agent.transfer.streams import read_sums
from vllm_cluster.agent.weights import incoming
from vllm_cluster.agent.weights.contents import confirm
from vllm_cluster.contract.transfer import Entry, Peer, Secret

SECRET = Secret("right")


def manifest_of(folder):
    return {file.name: entry_of(str(file), file.stat()) for file in sorted(folder.iterdir())}


def offered(store, secret=SECRET):
    port = channel.listen("127.0.0.1", secret, functools.partial(send.serve, store))
    return Peer("head", "127.0.0.1", port)


def copy(source, target, secret=SECRET, theirs=None):
    manifest = manifest_of(source)
    peer = offered(Store(str(source), "", manifest, [], {}), theirs or secret)
    store = Store("", str(target), manifest, list(manifest), {})
    store.prepare()
    receive(store, peer, secret)
    return store


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def write_sparse(path):
    with path.open("wb") as file:
        for position in (5000, PIECE - 2, 3 * PIECE + 9000):
            file.seek(position)
            file.write(b"data")
        file.truncate(5 * PIECE + 1)


def tls(folder, name):
    key, certificate = folder / f"{name}.key", folder / f"{name}.crt"
    argv = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    subprocess.run([*argv, "-keyout", str(key), "-out", str(certificate)], check=True, capture_output=True)
    return Secret(SECRET.token, key.read_text(), certificate.read_text())


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "source"
    folder.mkdir()
    for size in (0, 1, 40_000, PIECE - 1, PIECE, PIECE + 1):
        (folder / f"size {size}").write_bytes(os.urandom(size))
    for number in range(600):
        (folder / f"small\n{number}").write_text(str(number))
    write_sparse(folder / "sparse")
    return folder


@pytest.mark.parametrize("encrypted", [False, True])
def test_files_of_every_size_arrive_with_their_checksums(source, tmp_path, encrypted):
    target = tmp_path / "target"
    store = copy(source, target, tls(tmp_path, "one") if encrypted else SECRET)
    assert contents(target) == contents(source)
    assert {name: str(sums) for name, sums in store.sums.items()} == read_sums(
        str(target), manifest_of(target)
    )


def test_another_certificate_is_refused(source, tmp_path):
    with pytest.raises(Refusal, match="did not show this run's certificate"):
        copy(source, tmp_path / "target", tls(tmp_path, "one"), tls(tmp_path, "other"))


def test_leftovers_of_other_content_are_not_trusted(source, tmp_path):
    target = tmp_path / "target"
    target.mkdir()
    for file in source.iterdir():
        (target / file.name).write_bytes(b"x" * (file.stat().st_size + (file.name == "size 1")))
    copy(source, target)
    assert contents(target) == contents(source)


def test_holes_and_written_zeros_have_the_same_checksums(tmp_path):
    write_sparse(tmp_path / "sparse")
    data = (tmp_path / "sparse").read_bytes()
    (tmp_path / "dense").write_bytes(data)
    (tmp_path / "shifted").write_bytes(data[-1:] + data[:-1])
    sums = read_sums(str(tmp_path), manifest_of(tmp_path))
    assert sums["sparse"] == sums["dense"] != sums["shifted"]


def test_one_large_file_is_shared_evenly_among_the_streams():
    entry = Entry(40 * PIECE, 0o644, [[0, 40 * PIECE]], stamp=[], inode=[])
    runs = [list(share) for share in shares({"one": entry})]
    assert [len(run) for run in runs] == [10] * 4
    assert [piece for run in runs for piece in run] == list(pieces_of("one", entry))


def test_small_files_stay_in_one_stream_and_every_piece_is_in_one(source):
    manifest = manifest_of(source)
    runs = [list(share) for share in shares(manifest)]
    every = [piece for name, entry in manifest.items() for piece in pieces_of(name, entry)]
    assert sorted(piece for run in runs for piece in run) == sorted(every)
    assert {stream for stream, run in enumerate(runs) for piece in run if "small" in piece.name} == {0}


def test_a_relay_passes_files_on_while_they_arrive(source, tmp_path):
    manifest = manifest_of(source)
    relay, last = (Store("", str(tmp_path / name), manifest, list(manifest), {}) for name in "ab")
    relay.prepare()
    last.prepare()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(receive, last, offered(relay), SECRET)
        receive(relay, offered(Store(str(source), "", manifest, [], {})), SECRET)
        waiting.result()
    assert contents(tmp_path / "b") == contents(source)


@pytest.mark.parametrize("name", ["small\n7", "size 40000"])
def test_a_file_that_differs_from_its_known_checksum_is_refused(source, tmp_path, name):
    manifest = manifest_of(source)
    sums = read_sums(str(source), manifest)
    (source / name).write_bytes(b"x" * manifest[name].size)
    store = Store("", str(tmp_path / "target"), manifest, list(manifest), {})
    store.prepare()
    with pytest.raises(Refusal, match=f"{name} arrived damaged"):
        receive(store, offered(Store(str(source), "", manifest, [], sums)), SECRET)


@pytest.mark.parametrize(
    ("asked", "reason"),
    [
        (["../neighbour", 0, 4, 0, None], b"../neighbour is not in the manifest"),
        (["size 1", 0, 2, 0, None], b"size 1 has no such piece"),
        (["size 1"], b"the request is malformed"),
    ],
)
def test_the_sender_serves_only_the_manifest(source, tmp_path, asked, reason):
    (tmp_path / "neighbour").write_text("mine")
    peer = offered(Store(str(source), "", manifest_of(source), [], {}))
    with channel.dial(peer, SECRET) as connection, connection.makefile("rb") as reader:
        connection.sendall(json.dumps([asked]).encode() + b"\n")
        kind, length = wire.HEADER.unpack(reader.read(wire.HEADER.size))
        assert (kind, reader.read(length)) == (wire.REFUSED, reason)


def test_a_relay_that_fails_tells_the_next_host(source, tmp_path):
    manifest = manifest_of(source)
    relay, last = (Store("", str(tmp_path / name), manifest, list(manifest), {}) for name in "ab")
    last.prepare()
    relay.abandon()
    with pytest.raises(Refusal, match="head stopped sending: its own copy failed"):
        receive(last, offered(relay), SECRET)


def test_a_file_that_appeared_meanwhile_is_not_replaced(tmp_path):
    staging = incoming.make(str(tmp_path), "copy")
    (tmp_path / staging / "config.json").write_text("theirs")
    (tmp_path / "config.json").write_text("mine")
    with pytest.raises(Refusal, match="is in the way"):
        incoming.move_into_place(str(tmp_path), staging, ["config.json"], replace=[])
    assert (tmp_path / "config.json").read_text() == "mine"


def test_a_source_that_changed_meanwhile_is_not_verified(source, tmp_path):
    with pytest.raises(Refusal, match="is being written to"):
        confirm(Folder(tmp_path / "agent"), str(source), {"size 1": [1, 0]}, {})


def test_progress_shows_bytes_rate_and_time_left_in_few_lines(monkeypatch):
    lines, now = [], [0]
    monkeypatch.setattr(meter, "progress", lines.append)
    monkeypatch.setattr(meter.time, "monotonic", lambda: now[0])
    hour = meter.Meter("received", 3600 << 30)
    for second in range(1, 3601):
        now[0] = second
        hour.add(1 << 30)
    assert lines[0] == "received 2.0 GiB of 3.5 TiB at 1.0 GiB/s, 60 min left"
    assert len(lines) < 50


@pytest.mark.skipif(crc.libdeflate is None, reason="libdeflate is not installed")
@pytest.mark.parametrize("running", [0, 1234, 0xFFFFFFFF])
def test_hosts_with_and_without_libdeflate_agree(running):
    data = memoryview(bytearray(os.urandom(100_001)))[3:]
    assert crc.libdeflate(data, running) == zlib.crc32(data, running)


def test_a_folder_that_another_cluster_fills_is_left_alone(tmp_path):
    with locked(tmp_path), pytest.raises(Refusal, match="another run is filling"):
        locks.reserve(str(tmp_path))
