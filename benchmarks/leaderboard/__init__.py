"""Every model under one protocol. docs/how-to/compare.md describes it."""
