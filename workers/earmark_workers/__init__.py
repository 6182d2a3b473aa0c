"""Units of work, as plain functions, and what runs them."""
