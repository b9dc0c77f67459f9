"""Errors, files, devices and tensor shapes, which every other package shares."""
