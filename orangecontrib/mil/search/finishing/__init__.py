"""From chains to rules, on the raw values.

front          from the last archive to the front, of which each rule is a `draft`
sharpening     a sharper gate for the chosen rule, by its `enrichment`
alternatives   rules on other features that do as well
refitting      the thresholds and the quantifier of a typed rule
terms          the terms of a sum
thresholds     where a threshold or a quantifier does best, for all of those
"""
