"""Where ticks go. Each optional output is imported only when its table is in the site file."""
