"""From a file to windows of 16 kHz mono samples."""

RATE = 16_000
