"""Logs as people have them, read into columns of numbers."""
