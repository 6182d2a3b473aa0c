"""Write mono samples with any of FFmpeg's encoders."""

import av
import numpy as np


def encode(path, samples, rate, codec, *, to_rate=None, bit_rate=64_000):
    """`samples` is an array, or an iterator of them."""
    blocks = [samples] if isinstance(samples, np.ndarray) else samples
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=to_rate or rate, layout="mono", bit_rate=bit_rate)
        for block in blocks:
            frame = av.AudioFrame.from_ndarray(block.clip(-1, 1).astype("f")[None], "flt", "mono")
            frame.sample_rate = rate
            container.mux(stream.encode(frame))
        # FLAC ends with an empty packet that updates its header, and Ogg cannot take that.
        is_ogg = str(path).endswith(".oga")
        container.mux([last for last in stream.encode(None) if last.size or not is_ogg])
