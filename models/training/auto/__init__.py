"""The trainer of the `auto` model. docs/models.md gives the method."""
