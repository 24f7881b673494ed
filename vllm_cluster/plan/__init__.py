"""Pure functions from a spec to what each node runs."""

from .build import build_plan, cluster_id
from .types import Login, Node, Plan

__all__ = ["Login", "Node", "Plan", "build_plan", "cluster_id"]
