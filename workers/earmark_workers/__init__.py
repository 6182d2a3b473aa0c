"""Tasks, as plain functions, and the two things that run them."""
