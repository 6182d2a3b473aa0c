"""Running units and queries on Celery workers, over Redis."""
