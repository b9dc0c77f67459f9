"""Networks to compare with, one architecture a file."""
