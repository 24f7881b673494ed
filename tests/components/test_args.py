"""The typed arguments, and the examples that a user would copy."""

import os
import subprocess
import sys
from typing import get_args, get_type_hints

import pytest
from typing_extensions import is_typeddict

from components import ClusterArgs
from tests.support import ROOT
from vllm_cluster.spec import ClusterSpec
from vllm_cluster.spec.unknown_keys import section_in

SOURCE = os.environ | {"PYTHONPATH": str(ROOT / "src"), "MYPYPATH": str(ROOT / "src")}


def typed_dict_in(hint):
    return hint if is_typeddict(hint) else next(filter(None, map(typed_dict_in, get_args(hint))), None)


def test_every_key_has_a_typed_argument():
    pending = [(ClusterSpec, ClusterArgs)]
    for section, typed in pending:
        fields, hints = {field.alias: field for field in section.model_fields.values()}, get_type_hints(typed)

        assert set(hints) == set(fields), f"Edit {typed.__name__} in components/args.py."
        # Groups can each have a model of their own.
        assert typed.__required_keys__ == {key for key in fields if fields[key].is_required()} - {"model"}
        inner = {key: section_in(field.annotation) for key, field in fields.items()}
        pending += [(model, typed_dict_in(hints[key])) for key, model in inner.items() if model]


@pytest.mark.lab  # It boots nothing, but mypy reads all of Pulumi, which is too slow for the quick tests.
def test_mypy_passes_the_examples_and_flags_a_misspelt_key(tmp_path):
    for name in ("service.py", "two_models.py"):
        (tmp_path / name).write_text((ROOT / "examples" / name).read_text())
    (tmp_path / "wrong.py").write_text((tmp_path / "service.py").read_text().replace('"tensor"', '"tensr"'))

    argv = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "."]
    done = subprocess.run(argv, cwd=tmp_path, env=SOURCE, capture_output=True, text=True)

    [error] = [line for line in done.stdout.splitlines() if ": error:" in line]
    assert error.startswith("wrong.py") and '"tensr"' in error


def test_the_example_of_a_unit_test_passes_without_ssh_or_pulumi(tmp_path):
    argv = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-c",
        os.devnull,
        "-p",
        "no:cacheprovider",
        "test_service.py",
    ]
    env = SOURCE | {"PATH": str(tmp_path), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    done = subprocess.run(argv, cwd=ROOT / "examples", env=env, capture_output=True, text=True)

    assert "1 passed" in done.stdout, done.stdout + done.stderr
