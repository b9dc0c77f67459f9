"""Where a dataset's file comes from: a simulator, PDEBench or the user's disk."""
