"""A person's words among the text that is embedded in an audio file."""

import re
from collections.abc import Iterable

LONGEST = 2000  # characters of one field
_SETTING = re.compile(r"\s*([a-z]?[A-Z][A-Z_\d]*)=(.*)")  # as field recorders write: sSPEED=025.000
_MACHINE = re.compile(
    r"recorded at .* by audiomoth.*|afspdate:.*|lav[fc]\d.*|lame ?\d.*|itunes v?\d.*"
    r"|(encoded|created|converted|processed|ripped|exported|tagged) (by|with|using|from) "
    r"(\S+ ?){1,4}|(exact ?audio ?copy|zoom (handy|[hf]\d)|tascam|pro tools|sound grinder).{0,25}"
    r"|(https?://|www\.)\S+|[\w.-]+\.(com|org|net)(/\S*)?|com\.\w+\.\S+.*|( ?[\da-f]{8}){2,}"
    r"|comments?|unknown|untitled ?\d*|(audio ?)?track ?\d+|new recording ?\d*"
    r"|[\W\d_]*|[a-z]{0,6}[\d_.-]*\d{4}[\da-z_.-]{0,4}",
    re.IGNORECASE,
)
# Bytes that were not UTF-8. Writers that predate it used Windows' Western code page.
_STRAY_BYTES = {0xDC00 + n: bytes([n]).decode("cp1252", "replace") for n in range(128, 256)}


def human_text(texts: Iterable[str]) -> str:
    lines = []
    for text in texts:
        for line in text[:LONGEST].translate(_STRAY_BYTES).splitlines():
            if setting := _SETTING.fullmatch(line):
                line = setting[2] if setting[1].endswith("NOTE") else ""
            if not _MACHINE.fullmatch(line := line.strip()):
                lines.append(line)
    distinct = list(dict.fromkeys(lines))
    # A BWF description is often the start of a longer note, cut at 256 bytes.
    return "; ".join(a for a in distinct if not any(b != a and b.startswith(a) for b in distinct))
