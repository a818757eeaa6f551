"""From raw grids and nested records to faithful, typed tables."""
