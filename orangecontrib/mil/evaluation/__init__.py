"""Scoring a learner on held-out bags: cross-validation, and a test against chance."""
