"""From a table's cells to checked ratings. Where two readings are plausible, it asks."""
