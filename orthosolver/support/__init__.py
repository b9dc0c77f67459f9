"""Errors, file writing and tensor shapes that every other part shares."""
