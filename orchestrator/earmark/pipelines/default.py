"""The `default` recipe's pipeline: examples to vectors, to overlapping clusters, to experts."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from earmark.pipelines.examples import Example
from earmark.pipelines.shards import PlacedShard
from earmark.pipelines.trainer import Trained, Trainer
from earmark_core.arrays import Array
from earmark_core.classifier import training
from earmark_core.classifier.mixture import MixtureParameters
from earmark_core.classifier.training import Cover, TrainingSet
from earmark_core.index.model import Model
from earmark_core.store.objects import Ref, load
from earmark_core.text.vocabulary import Vocabulary
from earmark_workers.tasks import default

BACKGROUND_WEIGHT = 0.02  # against a described example's 1, since it may hold the sound after all
_USUAL_ROWS, _MAX_ROWS = 8192, 65_536  # windows, over all the examples


class DefaultTrainer(Trainer):
    min_classes, requirement = 1, "a described sound"

    def fit(
        self,
        examples: Sequence[Example],
        vocabulary: Vocabulary,
        *,
        previous: Model | None,
        to_be_scored: Collection[str],
    ) -> Trained:
        driver = self.driver
        data = self._training_set(examples, vocabulary)
        covering = default.cover_examples(
            vectors=driver.save_input(data.vectors),
            max_single=training.MAX_SINGLE_EXPERT,
            size=training.EXPERT_SIZE,
        )
        [cover_ref] = driver.run("acoustic clusters", [covering])
        cover = load(driver.store, cover_ref, Cover)

        # An expert's task holds only its own rows, so a label elsewhere leaves it done.
        subsets = (data.subset(*own)[0] for own in zip(cover.rows, cover.is_core, strict=True))
        fits = [
            default.fit_expert(data=driver.save_input(subset), n_experts=len(cover.rows))
            for subset in subsets
        ]
        combining = default.combine_experts(
            data=driver.save_input(data),
            vocabulary=driver.save_input(vocabulary),
            cover=cover_ref,
            experts=driver.run("experts", fits),
        )
        [parameters] = driver.results("calibration", [combining])
        experts = load(driver.store, parameters, MixtureParameters).experts
        parts = (ref for expert in experts for ref in (expert.vectors, expert.dual_coef))
        return Trained(parameters, tuple(parts))

    def score_shards(
        self, classifier: Ref[Any], shards: Sequence[PlacedShard]
    ) -> list[list[Ref[Array]]]:
        vectors = (shard.record.files.vectors for shard in shards)
        tasks = [default.list_words(vectors=own, classifier=classifier) for own in vectors]
        return self.driver.results("score", tasks)

    def _training_set(self, examples: Sequence[Example], vocabulary: Vocabulary) -> TrainingSet:
        """A label is a weak one over some of its windows, and every example weighs the same."""
        most = min(64, max(_USUAL_ROWS // len(examples), min(4, _MAX_ROWS // len(examples))))
        samples = [example.sample(most) for example in examples]
        counts = np.array([sum(run.n_windows for run in runs) for runs in samples])
        weights = np.array([1 if e.present or e.absent else BACKGROUND_WEIGHT for e in examples])
        return TrainingSet(
            vectors=self.project([run for runs in samples for run in runs]),
            example_of_row=np.repeat(np.arange(len(examples)), counts),
            sample_weight=np.repeat(weights / counts, counts),
            is_core=np.ones(counts.sum(), bool),
            present=[list(dict.fromkeys(vocabulary.bag(e.terms))) for e in examples],
            absent=[list(dict.fromkeys(vocabulary.bag(e.absent))) for e in examples],
            n_words=len(vocabulary),
        )
