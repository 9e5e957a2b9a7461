"""Temperature against position: fits to CFD tables, and the live field from a few probes."""
