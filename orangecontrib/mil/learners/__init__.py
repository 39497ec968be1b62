"""The contract of learners and models, and the learners of rules. Start at `base`."""
