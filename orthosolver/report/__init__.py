"""Metrics, tables and figures, made from stored results."""
