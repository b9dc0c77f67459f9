"""Networks to compare with, one architecture a file.

Each maps (batch, *space, in_channels) to (batch, *space, out_channels), in one to three dimensions.

All depart from their authors' code in two ways. Past an edge, a convolution wraps on a periodic
axis and repeats the last point on another, where the authors pad with zeros. And a spectral
convolution keeps 2m - 1 wavenumbers on each axis but the last, where they keep 2m.
"""
