"""From fits to tables: coefficients, cells, effects, comparisons and criteria."""
