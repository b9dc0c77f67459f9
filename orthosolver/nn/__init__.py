"""The geometry of a grid, and the layers that networks are built from."""
