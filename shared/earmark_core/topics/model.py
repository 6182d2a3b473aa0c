"""From windows' MFCC frames to their topic proportions."""

from dataclasses import dataclass

import numpy as np

from earmark_core.arrays import Floats, edges_of, evenly_spaced
from earmark_core.encoders.mfcc import stack_frames
from earmark_core.encoders.windows import Windows
from earmark_core.gmm.discriminant import Discriminant
from earmark_core.topics.gaussian_lda import GaussianLDA, hellinger_vectors

ENCODER_NAME = "mfcc"
N_TOPICS, N_DIMS = 32, 16
FRAMES_PER_WINDOW = 64


@dataclass(frozen=True)
class TopicModel:
    pca: Discriminant  # with one class, it gives principal components
    lda: GaussianLDA

    def transform(self, windows: Windows) -> Floats:
        """(n_windows, N_TOPICS) unit vectors."""
        clips = [self.pca.transform(frames) for frames in sample_frames(windows)]
        edges = edges_of([len(frames) for frames in clips])
        return hellinger_vectors(self.lda.infer(np.vstack(clips), edges))


def sample_frames(windows: Windows) -> list[Floats]:
    return [
        stack_frames(frames)[evenly_spaced(len(frames), FRAMES_PER_WINDOW)]
        for frames in windows.frames_by_window()
    ]
