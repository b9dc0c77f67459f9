"""Any network plus scaling and rollout: what is saved and loaded."""
