"""What the stages of dvc.yaml do."""
