"""`Network`: the exact posterior of a small problem, and subspaces scored against it."""
