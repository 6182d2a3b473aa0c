"""Running tasks on this machine."""
