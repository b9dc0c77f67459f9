"""What the package exports: `fit`, `load`, `evaluate`, and the model as users hold it."""
