"""A container's main process: it runs this node's engine, and keeps it in step with the group."""
