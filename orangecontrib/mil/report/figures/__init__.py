"""Figures for a paper, drawn by matplotlib from what `views` works out. Start at `catalogue`."""
