"""A process of the local pool. It reads a task a line, and answers each with a reply."""

import faulthandler
import json
import os
import sys
import threading
from contextlib import suppress
from importlib import import_module
from queue import SimpleQueue

from earmark_core.store import open_store
from earmark_core.store.codec import to_ascii_json
from earmark_workers.tasks.base import PRELOADED, execute


def main(store_address: str) -> None:
    if hasattr(os, "nice"):
        os.nice(5)  # Searches, and the rest of a laptop's life, come first.
    replies = os.fdopen(os.dup(1), "wb", buffering=0)
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)  # so that nothing a library prints is taken for a reply
    store = open_store(store_address)
    lines: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_read_until_orphaned, args=(lines,), daemon=True).start()
    for module in PRELOADED:
        import_module(module)
    while True:
        message = lines.get()
        # This timer needs no GIL, so it ends the process even from inside a stuck decoder.
        faulthandler.dump_traceback_later(
            json.loads(message)["time_limit"], exit=True, file=nowhere
        )
        reply = execute(store, message)
        faulthandler.cancel_dump_traceback_later()
        with suppress(BrokenPipeError):  # The parent was killed, and the other thread will exit.
            replies.write(to_ascii_json(reply) + b"\n")


def _read_until_orphaned(lines: SimpleQueue[bytes]) -> None:
    for line in os.fdopen(0, "rb"):
        if line.endswith(b"\n"):  # or else it was killed as it wrote
            lines.put(line)
    os._exit(0)  # The pipe closes when the parent dies, however it dies.


if __name__ == "__main__":
    main(sys.argv[1])
