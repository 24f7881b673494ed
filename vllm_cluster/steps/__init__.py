"""Work that is led from the operator's machine, for Pulumi and for the operator's commands.

A module with `run(request)` is a step, which Pulumi runs as a local Command. The others are shared parts.
"""
