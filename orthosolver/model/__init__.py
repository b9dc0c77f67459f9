"""OrthoSolver: decomposition, solvers and synthesis."""
