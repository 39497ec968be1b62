"""Our refinements: searches for a front (`evolution`), an ensemble's `pool` and a sum's `terms`.

breeder   makes and scores the offspring of all three, by small steps and by greedy growth
votes     which features are drawn, and the conditions that the instances favour
scoring   expected counts, under nudged thresholds and with fitted quantifiers
blind     an ensemble's rules that no search makes
"""
