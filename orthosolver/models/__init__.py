"""The dynamics models. They know nothing of files, units or training."""
