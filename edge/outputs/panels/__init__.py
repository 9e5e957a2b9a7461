"""One topic per site, at a gentle rate, on the main connection."""
