"""Networks to compare with, one architecture a file. docs/baselines.md lists their departures.

Each maps (batch, *space, in_channels) to (batch, *space, out_channels), in one to three dimensions.
"""
