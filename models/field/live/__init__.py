"""From fields at several operating points to probe places and a model file for the daemon."""
