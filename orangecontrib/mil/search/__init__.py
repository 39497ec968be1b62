"""How rules are found. Arrays in and out; the only package that imports numba."""
