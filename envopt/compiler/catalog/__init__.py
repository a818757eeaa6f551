"""Building the catalog: one SQLite file with every table, and the index that `ws` searches."""
