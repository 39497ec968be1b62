"""Learners, models, the choice from a front, and validation."""
