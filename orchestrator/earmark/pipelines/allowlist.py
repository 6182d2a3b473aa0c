"""The places that jobs may read, for an archive that other people can submit jobs to."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from earmark.jobs.plan import Plan
from earmark_core.errors import ForbiddenError
from earmark_core.store.sources import absolute, is_remote, is_under


class PathAllowlist:
    """Links are resolved, so none leads out. With None for `roots`, everything is allowed."""

    def __init__(self, roots: Iterable[str] | None) -> None:
        self.roots = None if roots is None else [_real(absolute(root)) for root in roots]

    def allows(self, path: str) -> bool:
        if self.roots is None:
            return True
        real = _real(path)
        return ".." not in real.split("/") and any(is_under(real, root) for root in self.roots)

    def check(self, paths: Iterable[str | None], sheets: Iterable[str | None] = ()) -> None:
        if self.roots is None:
            return
        sheets = list(filter(None, sheets))
        for path in filter(None, [*paths, *sheets]):
            tables = map(str, Path(path).rglob("*")) if path in sheets else ()
            if not (self.allows(path) and all(map(self.allows, tables))):
                raise ForbiddenError(
                    f"{path} is outside what this server may read. Its operator can allow a "
                    "folder with: earmark serve --allow FOLDER"
                )

    def confine(self, plan: Plan) -> Plan:
        """Without the files that links lead out to, unless they are known and will not be read."""
        kept = [entry for entry in plan.entries if entry.track or self.allows(entry.path)]
        if not (out := len(plan.entries) - len(kept)):
            return plan
        note = f"{out:,} files are left out, because links lead outside what this server may read."
        return replace(plan, entries=kept, notes=[*plan.notes, note])


def _real(path: str) -> str:
    return path if is_remote(path) else os.path.realpath(path)
