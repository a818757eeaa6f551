"""What the compiler adds for code: a symbol map, and the lineage of SQL."""
