"""Numbers to numbers: logs, guards, estimators, training, field models and simulated plants."""
