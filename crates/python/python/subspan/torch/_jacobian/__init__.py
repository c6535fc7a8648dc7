"""From a batch to its rows, which are gradients of the model's outputs in the chosen weights."""
