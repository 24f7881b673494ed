"""Work that spans hosts. Each step is a module with `run(request)`, which Pulumi runs as a local Command."""
