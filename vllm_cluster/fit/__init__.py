"""Whether a model suits its flags and devices. Pure, and standard library only, so that steps start fast."""

from .context import context_problems
from .division import division_problems
from .memory import Fit, estimate, memory_problems
from .problem import GIB, Problem, gib
from .quantization import quantization_problems
from .shape import ShapeError

__all__ = [
    "GIB",
    "Fit",
    "Problem",
    "ShapeError",
    "context_problems",
    "division_problems",
    "estimate",
    "gib",
    "memory_problems",
    "quantization_problems",
]
