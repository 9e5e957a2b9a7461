"""The site file, the daemon, its outputs and the commands."""

__version__ = "0.1.0"
