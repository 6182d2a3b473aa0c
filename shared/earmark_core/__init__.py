"""Audio, features, text, models and storage. Nothing here knows of jobs or how they run."""

__version__ = "0.1.0"
