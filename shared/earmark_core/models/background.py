"""The background: what is learnt from an archive's sounds alone, without any description."""

from dataclasses import dataclass

import numpy as np

from earmark_core.arrays import Floats, edges_of, spread
from earmark_core.features.discriminant import Discriminant
from earmark_core.features.front_end import Features, FrontEnd
from earmark_core.models.embedding import Embedding
from earmark_core.models.topics import Topics, topic_vectors

TOPIC_FRAMES = 64  # of a window


@dataclass(frozen=True)
class Background:
    embedding: Embedding
    components: Discriminant  # principal components of the frames, for the topics
    topics: Topics

    def topic_vectors(self, windows: Features, front_end: FrontEnd) -> Floats:
        clips = [self.components.project(clip) for clip in topic_frames(windows, front_end)]
        return topic_vectors(self.topics.infer(np.vstack(clips), edges_of([*map(len, clips)])))


def topic_frames(windows: Features, front_end: FrontEnd) -> list[Floats]:
    return [front_end.expand(window)[spread(len(window), TOPIC_FRAMES)] for window in windows]
