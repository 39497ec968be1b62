"""How numba is set up for this package. Only `compiled` imports from here.

A user waits for the first fit while the search compiles, and numba as it comes takes three times
as long over it. `tuned` and its `pipeline` spare that work, and change nothing that is computed.
"""
