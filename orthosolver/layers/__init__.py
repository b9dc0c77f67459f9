"""Building blocks for fields on 1D, 2D and 3D grids."""
