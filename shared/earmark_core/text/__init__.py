"""From sheets, names and queries to stems."""
