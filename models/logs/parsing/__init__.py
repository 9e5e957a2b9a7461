"""From bytes to columns: text, layout, names and cells."""
