"""What the user wants: the stack file's models and their error messages."""

from .errors import SpecError
from .hosts import Host, Ssh
from .stack import SECRET_KEYS, ClusterSpec, parse_spec
from .stack_file import StackFile, load_stack_file, parse_stack_text
from .values import PROJECT

__all__ = [
    "PROJECT",
    "SECRET_KEYS",
    "ClusterSpec",
    "Host",
    "SpecError",
    "Ssh",
    "StackFile",
    "load_stack_file",
    "parse_spec",
    "parse_stack_text",
]
