"""Ports and connections, and the turn-taking on them, all on the event loop."""
