"""Test errors and mode statistics of trained models."""
