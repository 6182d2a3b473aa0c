"""The store, and the formats of what is kept in it."""
