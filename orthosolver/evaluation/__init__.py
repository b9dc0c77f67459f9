"""The scores of trained models, and analyses of their modes."""
