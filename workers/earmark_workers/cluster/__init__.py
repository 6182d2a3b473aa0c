"""Running tasks and queries on Celery workers, over Redis."""
