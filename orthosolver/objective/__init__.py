"""OrthoSolver's four losses and their balance."""
