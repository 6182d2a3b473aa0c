"""From sources to entries and packed tracks, reading only what was never read."""
