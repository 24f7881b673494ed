import json
import os
import zipfile

import pytest

from vllm_cluster.agent.host.folder import Folder
from vllm_cluster.agent.weights import contents, drift
from vllm_cluster.agent.weights.inspect import problems
from vllm_cluster.agent.weights.links import hidden_targets

HEADER = json.dumps({"__metadata__": {}, "w": {"data_offsets": [0, 100]}}).encode()
SHARD = len(HEADER).to_bytes(8, "little") + HEADER + bytes(100)
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"
ONE, TWO = "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"
INDEX = "model.safetensors.index.json"


def index(*shards):
    return json.dumps({"weight_map": dict(enumerate(shards))}).encode()


def model(folder, changes=()):
    files = {"config.json": b"{}", ONE: SHARD, TWO: SHARD, INDEX: index(ONE, TWO), **dict(changes)}
    folder.mkdir(exist_ok=True)
    for name, data in files.items():
        if data is not None:
            (folder / name).write_bytes(data)
    return str(folder)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {TWO: (5000).to_bytes(8, "little") + HEADER.rjust(5000) + bytes(100)},
        {"pytorch_model.bin": POINTER, "figure.png": POINTER},
        {INDEX: index("before-conversion.safetensors")},
        {"config.json": None, "params.json": b"{}"},
        {"config.json": None, ONE: None, TWO: None, INDEX: None, "q4.gguf": b"GGUF"},
        {INDEX: None, "model-00000-of-00002.safetensors": SHARD},
        {"._model.safetensors": b"from a Mac"},
    ],
)
def test_whole_models(tmp_path, changes):
    assert problems(model(tmp_path, changes)) == []


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({TWO: None}, TWO + " is missing"),
        ({TWO: None, INDEX: None}, TWO + " is missing"),
        ({INDEX: index(ONE, TWO, "mtp.safetensors")}, "mtp.safetensors is missing"),
        ({"config.json": None}, "config.json is missing"),
        ({"config.json": b"{"}, "config.json is not valid JSON"),
        ({INDEX: b"{"}, INDEX + " is not valid JSON"),
        ({TWO: SHARD[:-1]}, TWO + " is truncated ("),
        ({TWO: SHARD[:20]}, TWO + " is truncated within"),
        ({TWO: SHARD + b"x"}, TWO + " is too long"),
        ({TWO: b""}, TWO + " is empty"),
        ({TWO: bytes(200)}, TWO + " has a damaged header"),
        ({TWO: b"<html>Not found</html>"}, TWO + " has a damaged header"),
        ({TWO: POINTER}, TWO + " is a Git LFS pointer"),
        ({"tokenizer.json": POINTER}, "tokenizer.json is a Git LFS pointer"),
        ({ONE: None, TWO: None}, "holds no weights"),
    ],
)
def test_damaged_models(tmp_path, changes, expected):
    [problem] = problems(model(tmp_path, changes))
    assert contents.read(str(tmp_path), "/m", {}).problems == [problem]
    assert expected in problem


def test_a_missing_folder_and_a_dangling_link(tmp_path):
    assert problems(str(tmp_path / "none")) == [f"{tmp_path}/none does not exist"]
    (tmp_path / TWO).symlink_to("../blobs/0")
    assert problems(model(tmp_path, {TWO: None})) == [f"{tmp_path}/{TWO} is a dangling link to ../blobs/0"]


def test_a_torch_archive_is_whole_until_it_is_cut(tmp_path):
    file = tmp_path / "pytorch_model.bin"
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("data.pkl", bytes(1000))
    path = model(tmp_path, {ONE: None, TWO: None})
    assert problems(path) == []
    os.truncate(file, 500)
    assert problems(path) == [f"{file} is truncated"]


def test_a_gguf_file_is_a_model_without_its_neighbours(tmp_path):
    path = model(tmp_path, {"q4.gguf": b"GGUF"}) + "/q4.gguf"
    found = contents.read(path, path, {path: path})
    assert (list(found.files), found.problems, found.hidden) == (["q4.gguf"], [], {})


def test_the_contents_leave_out_litter_and_do_not_circle(tmp_path):
    path = model(
        tmp_path, {"nohup.out": b"", "serve.log": b"", "config.json.bak": b"", ".gitattributes": b""}
    )
    (tmp_path / "again").symlink_to(".")
    assert set(contents.read(path, "/m", {"/m": path}).files) == {"config.json", ONE, TWO, INDEX}


def test_links_are_followed_as_the_container_would(tmp_path):
    path, blobs = model(tmp_path / "model"), model(tmp_path / "blobs")
    for name, target in {"near": ONE, "up": "../blobs/" + ONE, "absolute": f"{blobs}/{ONE}"}.items():
        os.symlink(target, f"{path}/{name}")
    names = [ONE, "near", "up", "absolute"]
    assert set(hidden_targets(path, names, "/m/model", {"/m/model": path})) == {"up", "absolute"}
    assert set(hidden_targets(path, names, "/m/model", {"/m": str(tmp_path)})) == {"absolute"}
    assert hidden_targets(path, names, path, {path: path, blobs: blobs}) == {}


def test_drift(tmp_path):
    folder, path = Folder(tmp_path / "agent"), model(tmp_path / "model")
    assert drift.read(folder, path) == f"{path} has not been verified"
    files = contents.read(path, path, {path: path}).files
    contents.confirm(folder, path, {name: entry.stamp for name, entry in files.items()}, {})
    assert drift.read(folder, path) is None
    os.utime(f"{path}/{TWO}", (0, 0))
    assert drift.read(folder, path) == f"{path}/{TWO} has changed"
    os.unlink(f"{path}/{ONE}")
    assert drift.read(folder, path) == f"{path}/{ONE} is gone"
