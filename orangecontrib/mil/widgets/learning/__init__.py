"""The parts that the two learner widgets share."""
