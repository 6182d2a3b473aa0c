"""A person's words among the text that is embedded in an audio file."""

import re
from collections.abc import Iterable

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
_CUT_FROM = 60  # bytes. A BWF description is often the start of a longer note, cut to fit.
# Bytes that were not UTF-8. Writers that predate it used Windows' Western code page.
_STRAY_BYTES = {0xDC00 + n: bytes([n]).decode("cp1252", "replace") for n in range(128, 256)}


def human_text(texts: Iterable[str]) -> str:
    lines, may_be_cut = [], set()
    for text in texts:
        for line in text[:LONGEST].translate(_STRAY_BYTES).splitlines():
            if setting := _SETTING.fullmatch(line):
                line = setting[2] if setting[1].endswith("NOTE") else ""
            if not _MACHINE.fullmatch(line := line.strip()):
                lines.append(line)
                if setting or len(text.encode(errors="replace")) >= _CUT_FROM:
                    may_be_cut.add(line)
    cut = {a for a in may_be_cut if any(b != a and b.startswith(a) for b in lines)}
    return "; ".join(line for line in dict.fromkeys(lines) if line not in cut)
