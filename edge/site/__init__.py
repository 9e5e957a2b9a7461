"""The site file: its keys, how it is read, and whether a model fits it."""
