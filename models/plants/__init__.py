"""Simulated plants, for the demo and the tests."""
