"""Audio, labels, encoders, classifiers and the index. Nothing here knows of jobs."""

__version__ = "0.2.0"
