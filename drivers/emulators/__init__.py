"""A log served as a device, over a real socket or pseudo-terminal."""
