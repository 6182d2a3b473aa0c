"""From a file to windows of mono samples, and from samples to spectra."""

RATE = 16_000  # samples a second, unless an encoder asks for another rate
CODEC_PADDING = 0.2  # seconds by which a re-encoded copy may differ in length
