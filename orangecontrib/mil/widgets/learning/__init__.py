"""The parts that the learner widgets share."""
