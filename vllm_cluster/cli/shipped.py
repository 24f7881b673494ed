"""The stacks that come with the program. In a clone they are in use, and Pulumi writes secrets to them."""

import base64
import hashlib
import re
import zipfile
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from ..spec import SECRET_KEYS
from ..spec.stack_file import read_yaml

SHIPPED = resources.files("vllm_cluster.stacks")

_ENCRYPTION = ("encryptionsalt", "encryptedkey", "secretsprovider")


def shipped_stacks() -> list[str]:
    names = [file.name for file in SHIPPED.iterdir()]
    return sorted(name.split(".")[1] for name in names if name.startswith("Pulumi."))


def shipped_text(name: str) -> str:
    file = SHIPPED / f"Pulumi.{name}.yaml"
    return without_secrets(file.read_text(encoding="utf-8"), file.name)


def without_secrets(text: str, origin: str) -> str:
    document = read_yaml(text, origin)
    config = document["config"] if isinstance(document.get("config"), dict) else {}
    secrets = [key for key, value in config.items() if _is_secret(str(key), value)]
    for section, keys in ((document, _ENCRYPTION), (config, secrets)):
        for key in keys:
            section.pop(key, None)
            text = re.sub(rf"(?m)^( *){re.escape(key)}:.*\n?(\1 +[^\s#].*\n?)*", "", text)
    # Cutting lines keeps the comments, but works only on the block style that Pulumi writes.
    is_cut = read_yaml(text, origin) == document
    return text if is_cut else yaml.safe_dump(document, sort_keys=False, allow_unicode=True)


def _is_secret(key: str, value: Any) -> bool:
    return key.rpartition(":")[2] in SECRET_KEYS or (isinstance(value, dict) and "secure" in value)


def remove_secrets_from_wheel(wheel: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        files = {entry: archive.read(entry) for entry in archive.infolist()}
    [record] = [entry for entry in files if entry.filename.endswith(".dist-info/RECORD")]
    for entry, data in files.items():
        if entry.filename.startswith("vllm_cluster/stacks/Pulumi."):
            files[entry] = without_secrets(data.decode(), entry.filename).encode()
            files[record] = files[record].replace(_recorded(data), _recorded(files[entry]))
    with zipfile.ZipFile(wheel, "w") as archive:
        for entry, data in files.items():
            archive.writestr(entry, data)


def _recorded(data: bytes) -> bytes:
    return b"sha256=%s,%d" % (base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"="), len(data))
