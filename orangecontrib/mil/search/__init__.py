"""How rules are found. Arrays in and out; the only package that imports numba.

Imports point one way: refined -> published and finishing -> index -> the modules in this folder.

Comments give an array's shape in brackets. `(bags,)` has an entry for each bag, `(blocks,)` is a
bit set in 64-bit blocks, and `(n, chain)` has a chain in each row. `(1,)` is a number that
compiled code changes, which it cannot do to the field of a named tuple.

These names have one shape throughout, and no comment of their own:

    chain      (2 + max_conditions,) int64: see `chains`
    stream     (1,) uint64: see `streams`
    memo       (slots,) uint64: see `streams`
    points     (3, points) float: see `pareto`
    body       (blocks,) the instances that a rule may match: see `index.layout`
"""
