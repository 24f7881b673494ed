"""Pure functions from a spec to what each node runs."""

from .build import build_plan, cluster_id
from .stack import StackPlan, build_stack
from .types import Login, Node, Place, Plan

__all__ = ["Login", "Node", "Place", "Plan", "StackPlan", "build_plan", "build_stack", "cluster_id"]
