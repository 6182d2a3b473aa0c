"""What people said of files: in sheets, names, embedded text, corrections and verdicts."""
