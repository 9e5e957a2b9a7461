"""From calibration runs to a model, and from a model and a log to its scores."""
