"""Gaussian-LDA, a topic model over frames, for `similar --method topics`."""
