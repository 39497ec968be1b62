"""Tables of bags: their cells, labels and folds, building them, and auditing them."""
