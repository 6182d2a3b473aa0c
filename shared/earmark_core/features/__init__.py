"""From samples to the frames that mixtures model."""
