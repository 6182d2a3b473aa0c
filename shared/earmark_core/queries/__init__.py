"""What is asked of a published model."""
