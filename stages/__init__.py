"""One script for each stage of dvc.yaml. Run them as `python -m stages.NAME`."""
