"""The forest learner: Bear as published."""
