"""Keeping a model true in service: alarms, drift against a real probe, and bias from spot checks."""
