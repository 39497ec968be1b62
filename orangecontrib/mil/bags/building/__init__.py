"""The stages of `make_bags`. Each takes one value, hands on one, and calls no other stage.

clean → label → assign_roles → group → summarise → audit

Only `clean` reads cells as they were typed. It leaves a label as texts, whose numerals `label`
reads once it knows which rows count. Each value carries the `notes` of all stages so far.
Start at `make`.
"""
