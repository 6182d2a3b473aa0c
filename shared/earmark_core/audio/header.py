"""What reading a file shows of it, besides its samples."""

from dataclasses import dataclass, field

from earmark_core.arrays import Floats

Block = tuple[int, Floats]  # a sample rate, and (channels, samples) float32
BLOCK_LENGTH = 1 << 16  # samples a channel


@dataclass
class Header:
    """Filled in as the file is read."""

    first: float = 0.0  # the time of the first block; if there is none, that of the file's end
    seconds: float | None = None  # the length that the file claims, or seems to have
    texts: list[str] = field(default_factory=list)
    guano: str = ""
    truncated: bool = False
    unfinished: bool = False  # its audio goes on past the size in its header
    missing: float = 0.0  # seconds within it that gave no audio
    is_triggered: bool = False  # an AudioMoth left its silences out
