"""Tasks and queries: plain functions with typed arguments and results."""
