"""What each kind of job does, written once for any runner and store."""
