"""How numba is set up for this package. Only `compiled` is meant to import from here.

A user waits for the first fit while the search compiles, and numba as it comes takes over twice
as long over it. `pipeline`, `arrays`, `recall` and `records` each spare some of that work, and
none changes what the code computes. They build on numba's inner parts, so `setup.py` names the
versions tried.
"""
