"""What a dataset's numbers mean: axes, clocks, units, layouts and statistics."""
