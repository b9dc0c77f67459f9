"""What the numbers of a dataset mean: its axes, its clock, its units and its vectors."""
