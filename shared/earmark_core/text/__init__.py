"""From text to stems, and from stems to the numbered words of a classifier."""
