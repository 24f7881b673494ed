"""Read the stack's config, build one Cluster and export its outputs."""

from components import main

main()
