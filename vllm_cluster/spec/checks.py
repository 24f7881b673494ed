"""Which checks may not stop a change."""

from typing import Annotated

from .values import OneOrMany, Section


class Checks(Section):
    waive: Annotated[list[str], OneOrMany] = []
    """Ids of checks that should not stop `up`, each as `ID` or `HOST:ID`."""
