"""From a file of trajectories to normalized tensors."""
