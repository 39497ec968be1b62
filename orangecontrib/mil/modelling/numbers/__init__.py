"""Numeric labels: their scale, a model's errors, and the sums of rules that predict them."""
