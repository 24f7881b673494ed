"""Writes the troubleshooting page: python -m vllm_cluster.diagnosis.page [FILE]"""

import sys
from itertools import groupby
from pathlib import Path

from .signatures import Signature, signatures

_INTRODUCTION = """\
# Troubleshooting

```
vllm-cluster diagnose --stack NAME    # the logs of all nodes
vllm-cluster diagnose vllm.log        # any vLLM log; add --json for programs
```

Both name the first real error, its cause and its fix. Root causes come before what follows from them, such
as a lost peer. Nodes are compared by timestamp, so keep the hosts' clocks in step. For an unknown failure
you get the decisive lines alone. Each heading below is a finding's id.

Most entries come from public failure reports, with model-labelled causes, and were not reproduced on
accelerators. "Unconfirmed" marks a cause that its report left open.

This page is generated: edit `vllm_cluster/diagnosis/signatures.json`, then run
`python -m vllm_cluster.diagnosis.page`."""


def render() -> str:
    parts = [_INTRODUCTION]
    for topic, entries in groupby(signatures().values(), key=lambda signature: signature.topic):
        parts += [f"## {topic}", *map(_entry, entries)]
    return "\n\n".join(parts) + "\n"


def _entry(signature: Signature) -> str:
    phrases = " or ".join(f"`{phrase}`" for phrase in signature.match)
    rows = [
        *([f"- **Log:** {phrases}"] if phrases else []),
        f"- **Cause{'' if signature.confirmed else ' (unconfirmed)'}:** {signature.cause}",
        f"- **Fix:** {signature.fix}",
    ]
    return f"### {signature.id}\n\n{signature.symptom}\n\n" + "\n".join(rows)


if __name__ == "__main__":
    Path(sys.argv[1] if sys.argv[1:] else "docs/troubleshooting.md").write_text(render(), encoding="utf-8")
