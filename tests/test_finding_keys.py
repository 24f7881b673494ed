"""A finding that names a key must carry it, or a group with its own would be sent to the top level's."""

import ast
import re
from pathlib import Path

import vllm_cluster.agent

AGENT = Path(vllm_cluster.agent.__file__).parent
OF_GROUPS = re.compile(
    r"(?<![\w./-])(?:(?:container|serve|model)(?:\.\w+)+|hosts\[\]\.(?:devices|modelPath|env))"
)


def keys_in(nodes):
    texts = (one.value for node in nodes for one in ast.walk(node) if isinstance(one, ast.Constant))
    return {key for text in texts for key in OF_GROUPS.findall(str(text))}


def test_the_checks_carry_the_keys_that_they_name():
    paths = [*AGENT.glob("checks/*.py"), *AGENT.glob("accelerators/**/*.py")]
    lacking = {
        f"{path.name}:{call.lineno}": keys_in(call.args) - keys_in(call.keywords)
        for path in paths
        for call in ast.walk(ast.parse(path.read_text()))
        if isinstance(call, ast.Call) and ast.unparse(call.func) == "Finding" and keys_in(call.args)
    }

    assert lacking and not {place: keys for place, keys in lacking.items() if keys}
