"""MOG3P-MI as Zafra and Ventura published it, and nothing else.

evolution   the loop, and the objectives: sensitivity and specificity
spea2       steps 1 to 4: strength, raw fitness, density, and the next archive
variation   the grammar's derivation trees, and step 6: tournaments, crossover and mutation
"""
