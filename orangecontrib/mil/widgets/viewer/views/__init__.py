"""The tabs that draw the picked rule: Frequencies, Gate, Map, Signals and Profile."""
