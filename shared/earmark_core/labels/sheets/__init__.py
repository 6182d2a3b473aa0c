"""Read sheets of descriptions, and match their rows with files."""
