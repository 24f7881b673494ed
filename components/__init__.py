"""The Pulumi components of vllm-cluster. The wheel installs this package as `pulumi_vllm_cluster`."""

import gc

# Imports make many objects and no garbage, and looking for it would take a tenth of their time.
_thresholds = gc.get_threshold()
gc.set_threshold(100_000)
try:
    from . import args
    from .args import ClusterArgs, HostArgs
    from .cluster import Cluster
    from .program import main
finally:
    gc.set_threshold(*_thresholds)

__all__ = ["Cluster", "ClusterArgs", "HostArgs", "args", "main"]
