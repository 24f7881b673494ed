"""Writes the troubleshooting page: python -m vllm_cluster.diagnosis.page [FILE]"""

import sys
from itertools import groupby
from pathlib import Path

from .codes import SCHEMES
from .signatures import Cause, Signature, causes, signatures

_INTRODUCTION = """\
# Troubleshooting

To find out why a service failed, run one of these. A failed `pulumi up` prints the first by itself.

```
vllm-cluster diagnose --stack NAME    # the logs of all nodes, checked against the hosts
vllm-cluster diagnose vllm.log        # any vLLM log, or the output of dmesg; add --json for programs
```

You get the first real error, and the log's decisive lines. Root causes come before what follows from
them, such as a lost peer. Where CANN or NCCL wraps an error in a general one, the innermost message is
shown. For an unknown failure you get the lines alone.

Many errors have several possible causes. From a log alone, `diagnose` lists them, each with a check that
tells it from the others. With a stack, it asks the hosts, and states a cause only if their facts bear it
out:

```
worker: CANN's code EI0006 means that a connection between cards timed out. HCCL's cards did not
connect to each other in time. A port of the cards' network is down. Seen on worker: the link of NPU 3 is
down. [hccl-ei0006]
  Fix: Check its cable and its port on the switch.
```

The hosts are read as they are now, and nothing on them is changed. A link that is up again therefore
stays a candidate, while a setting that is right is ruled out. If the login may read the journal, the
kernel's Xids and out-of-memory kills at the time of the failure count too.

Each heading below is a finding's id. An id is only a name: some are named after the first cause that was
known for their error. The entries come from the vendors' tables of codes and from public failure reports,
with model-labelled causes. They were not reproduced on accelerators.

This page is generated: edit `signatures.json`, `causes.json` or `codes.json` in
`vllm_cluster/diagnosis/`, then run `python -m vllm_cluster.diagnosis.page`."""


def render() -> str:
    parts = [_INTRODUCTION]
    for topic, entries in groupby(signatures().values(), key=lambda signature: signature.topic):
        parts += [f"## {topic}", *map(_entry, entries)]
    parts += ["## Possible causes", *(_cause(id, cause) for id, cause in causes().items())]
    return "\n\n".join(parts) + "\n"


def _entry(signature: Signature) -> str:
    phrases = " or ".join(f"``{text}``" if "`" in text else f"`{text}`" for text in signature.match)
    codes = [
        f"{scheme.label} {', '.join(f'`{code}`' for code in listed.split())}: {meaning}"
        for scheme in SCHEMES
        for listed, meaning in scheme.families.get(signature.id, {}).items()
    ]
    rows = {
        "Log": phrases,
        "Codes": "".join(f"\n  - {code}" for code in codes),
        "Meaning" if signature.candidates else "Cause": signature.cause,
        "Possible causes": ", ".join(f"[{id}](#cause-{id})" for id in signature.candidates),
        "Fix": signature.fix,
    }
    return f"### {signature.id}\n\n{signature.symptom}\n\n{_bullets(rows)}"


def _cause(id: str, cause: Cause) -> str:
    return f"### Cause: {id}\n\n{cause.cause}\n\n{_bullets({'Check': cause.check, 'Fix': cause.fix})}"


def _bullets(rows: dict[str, str]) -> str:
    return "\n".join(f"- **{name}:** {text}" for name, text in rows.items() if text).replace(" \n", "\n")


if __name__ == "__main__":
    Path(sys.argv[1] if sys.argv[1:] else "docs/troubleshooting.md").write_text(render(), encoding="utf-8")
