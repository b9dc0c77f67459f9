"""The losses, the optimizers, and the loop that trains either form."""
