"""Every model under one protocol. docs/baselines.md describes it."""
