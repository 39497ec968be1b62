"""Many rules with weights: evaluating them together, and writing them out."""
