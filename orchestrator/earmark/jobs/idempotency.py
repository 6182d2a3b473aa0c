"""Submit a job once, however often its request is repeated."""

from collections.abc import Callable

from earmark.jobs.backend import Backend
from earmark.jobs.lifecycle import observed
from earmark.jobs.record import Job, load_job
from earmark_core.errors import EarmarkError
from earmark_core.store.codec import digest, to_json


def once(
    backend: Backend, archive: str, key: str, request: bytes, submit: Callable[[], Job]
) -> Job:
    name = digest(to_json([archive, key]))
    lease = backend.lease(f"request-{name}")
    try:
        if not lease.acquire(wait=60):
            raise EarmarkError("An earlier request with that key is still being submitted.")
        for earlier in backend.store.keys(f"requests/{name}"):
            if not digest(request).encode().startswith(backend.store.read(earlier)):
                raise EarmarkError("That idempotency key was used for another request.")
            return observed(backend, load_job(backend.store, earlier.rpartition("/")[2]))
        job = submit()
        backend.store.write(f"requests/{name}/{job.id}", digest(request).encode())
        return job
    finally:
        lease.release()
