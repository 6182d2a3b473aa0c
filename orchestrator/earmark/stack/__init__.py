"""A whole cluster on one machine, without Docker."""
