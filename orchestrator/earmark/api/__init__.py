"""The Python API and its remote twin, with each request defined once for all interfaces."""
