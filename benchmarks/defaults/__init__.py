"""`fit` with no settings, on problems that it was not tuned on."""
