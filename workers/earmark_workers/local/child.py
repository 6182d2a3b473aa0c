"""A process of the local pool. It reads a task or a query a line, and answers each with a reply."""

import faulthandler
import json
import os
import sys
import threading
from contextlib import suppress
from importlib import import_module
from queue import SimpleQueue
from typing import BinaryIO

from earmark_core.index.model import ModelCache
from earmark_core.store import open_store
from earmark_core.store.codec import to_ascii_json
from earmark_workers.tasks.base import PRELOADED, execute
from earmark_workers.tasks.queries import answer


def main(store_address: str) -> None:
    if hasattr(os, "nice"):
        os.nice(5)  # Searches, and the rest of a laptop's life, come first.
    # Libraries get no standard streams. What one prints would be taken for a reply, and on Windows
    # a thread that waits on standard input hangs the loading of another's DLL.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1):
        os.dup2(nowhere, stream)
    models = ModelCache(store := open_store(store_address))
    lines: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_read_until_orphaned, args=(requests, lines), daemon=True).start()
    for module in PRELOADED:
        import_module(module)
    while True:
        call = json.loads(line := lines.get())
        # This timer needs no GIL, so it ends the process even from inside a stuck decoder.
        faulthandler.dump_traceback_later(call["time_limit"], exit=True, file=nowhere)
        reply = answer(models, call["query"]) if "query" in call else execute(store, line)
        faulthandler.cancel_dump_traceback_later()
        with suppress(BrokenPipeError):  # The parent was killed, and the other thread will exit.
            replies.write(to_ascii_json(reply) + b"\n")
            replies.flush()


def _read_until_orphaned(requests: BinaryIO, lines: SimpleQueue[bytes]) -> None:
    for line in requests:
        if line.endswith(b"\n"):  # or else it was killed as it wrote
            lines.put(line)
    os._exit(0)  # The pipe closes when the parent dies, however it dies.


if __name__ == "__main__":
    main(sys.argv[1])
