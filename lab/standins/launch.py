"""The plugins' executable: launch.py NAME [OPTION...] ENGINE_ADDRESS

Pulumi starts a process for each provider, so this loads the SDK's protos without the SDK or the lab.
"""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType


def _skip_init(package: str, folder: Path) -> None:
    """Make a package's modules importable without running its __init__.py."""
    sys.modules[package] = ModuleType(package)
    sys.modules[package].__path__ = [str(folder)]


def main(name: str, engine_address: str) -> None:
    sdk = importlib.util.find_spec("pulumi")
    if sdk is None or sdk.origin is None:
        sys.exit(f"{sys.executable} lacks the pulumi package. Run `make setup`.")
    folder = Path(sdk.origin).parent
    for package in ("pulumi", "pulumi.runtime", "pulumi.runtime.proto"):
        _skip_init(package, folder.parent.joinpath(*package.split(".")))
    _skip_init("lab", Path(__file__).parents[1])
    plugin = importlib.import_module(f"lab.standins.{name}").PLUGIN
    importlib.import_module("lab.standins.server").serve(plugin, engine_address)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[-1])
