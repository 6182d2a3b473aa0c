"""A person's words, and a recorder's fields, among the text that is embedded in an audio file."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

LONGEST = 2000  # characters of one field
_SETTING = re.compile(r"\s*([a-z]?[A-Z][A-Z_\d]*)=(.*)")  # as field recorders write: sSPEED=025.000
_MACHINE_LINES = (
    r"recorded at .* by audiomoth.*|afspdate:.*",
    r"lav[fc]\d.*|lame ?\d.*|itunes v?\d.*",  # Lavf58.2
    r"(encoded|created|converted|processed|ripped|exported|tagged) (by|with|using|from) "
    r"(?!(an?|the|\w+ing) )(\S+ ?){1,4}",  # Created with Sound Forge, but not by dropping a spoon
    r"(exact ?audio ?copy|zoom (handy|[hf]\d)|tascam|pro tools|sound grinder).{0,25}",
    r"(https?://|www\.)\S+|[\w.-]+\.(com|org|net)(/\S*)?|com\.\w+\.\S+.*",  # addresses
    r"( ?[\da-f]{8}){2,}|[\W\d_]*",  # iTunes' gain data, and anything without a letter
    r"comments?|unknown|untitled ?\d*|(audio ?)?track ?\d+|new recording ?\d*",
    r"[a-z]{0,6}[\d_.-]*\d{4}[\da-z_.-]{0,4}",  # ZOOM0001
)
_MACHINE = re.compile("|".join(_MACHINE_LINES), re.IGNORECASE)
# JSON or XML, as programs leave their settings.
_STRUCTURED = re.compile(r"""[\w :=-]{0,40}(\[\s*)?\{\s*["'][^"']*["']\s*:|\s*<\??\w+[ >:]""")
_AUDIOMOTH = re.compile(
    r"Recorded at (\S+) (\d\d)/(\d\d)/(\d{4}) \(UTC(?:([+-])(\d+)(:\d\d)?)?\) by Au"
)
_GUANO_TEXTS = ("Species Manual ID", "Note")
# An automatic identification is not a person's word, so it does not describe.
_GUANO_FIELDS = {"Site Name": "site", "Species Auto ID": "auto_id", "Serial": "recorder"}
_CUT_FROM = 60  # bytes. A BWF description is often the start of a longer note, cut to fit.
# Bytes that were not UTF-8. Writers that predate it used Windows' Western code page.
_STRAY_BYTES = {0xDC00 + n: bytes([n]).decode("cp1252", "replace") for n in range(128, 256)}


class Embedded(NamedTuple):
    text: str
    fields: dict[str, str]


def read_embedded(texts: list[str], guano: str) -> Embedded:
    """`guano` is a chunk in the format of that name, which bat and bird recorders write."""
    notes, fields = _read_guano(guano.translate(_STRAY_BYTES)) if guano else ([], {})
    for stamp in filter(None, map(_AUDIOMOTH.match, texts)):
        clock, day, month, year, sign, hours, minutes = stamp.groups()
        zone = f"{sign}{hours:0>2}{minutes or ':00'}" if sign else "Z"
        with suppress(ValueError):
            fields.setdefault(
                "time", _iso(datetime.fromisoformat(f"{year}-{month}-{day}T{clock}{zone}"))
            )
    return Embedded(human_text([*notes, *texts]), fields)


def _read_guano(chunk: str) -> tuple[list[str], dict[str, str]]:
    from guano import GuanoFile

    values: dict[str, object] = {}
    for line in chunk.splitlines():  # One that is malformed costs no other.
        with suppress(ValueError, TypeError, IndexError, OverflowError):
            values.update(GuanoFile.from_string(line).items())
    fields = {name: str(values[key]) for key, name in _GUANO_FIELDS.items() if key in values}
    if isinstance(time := values.get("Timestamp"), datetime):
        with suppress(ValueError):  # an impossible zone
            fields["time"] = _iso(time)
    if isinstance(position := values.get("Loc Position"), tuple):
        fields.update(zip(("latitude", "longitude"), map(str, position), strict=False))
    return [str(values[key]) for key in _GUANO_TEXTS if key in values], fields


def _iso(time: datetime) -> str:
    return time.isoformat(timespec="seconds").replace("+00:00", "Z")


def human_text(texts: Iterable[str]) -> str:
    lines, may_be_cut = [], set()
    for text in texts:
        if _STRUCTURED.match(text):
            continue
        for line in text[:LONGEST].translate(_STRAY_BYTES).splitlines():
            if setting := _SETTING.fullmatch(line):
                line = setting[2] if setting[1].endswith("NOTE") else ""
            if not _MACHINE.fullmatch(line := line.strip()):
                lines.append(line)
                if setting or len(text.encode(errors="replace")) >= _CUT_FROM:
                    may_be_cut.add(line)
    cut = {a for a in may_be_cut if any(b != a and b.startswith(a) for b in lines)}
    return "; ".join(line for line in dict.fromkeys(lines) if line not in cut)
