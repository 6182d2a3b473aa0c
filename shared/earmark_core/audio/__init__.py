"""From a file to windows of mono samples, and from samples to spectra."""

RATE = 16_000  # samples a second, unless an encoder asks for another rate
