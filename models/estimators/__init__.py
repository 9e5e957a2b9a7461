"""Model files and the online estimators that run them, on numpy alone."""
