"""Follow systems from sensors, and learn from records with gaps and noise, beside the peers."""
