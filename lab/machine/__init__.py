"""What a lab host runs on: namespaces, cgroups, mounts and cables.

Every boot starts these modules as the top-level package `machine`, without the rest of the lab or any
site-packages, which keeps boots quick. So they use the standard library and relative imports only.
"""
