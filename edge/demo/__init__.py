"""A whole installation on loopback, around a simulated plant, for `demo` and `bench`."""
