"""Errors that the user can mend are shown without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager

import pulumi

from vllm_cluster.remote import HostError
from vllm_cluster.spec import SpecError


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (SpecError, HostError) as error:
        raise pulumi.RunError(str(error)) from None
