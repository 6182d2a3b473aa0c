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
from earmark_core.classifier.training import OverlappingClusters, TrainingSet
from earmark_core.index.model import Model
from earmark_core.store.objects import Ref, load
from earmark_core.text.vocabulary import Vocabulary
from earmark_workers.tasks import default

BACKGROUND_WEIGHT = 0.02  # against a described example's 1, since it may hold the sound after all
_USUAL_ROWS, _MAX_ROWS = 8192, 65_536  # windows, over all the examples
_MAX_ROWS_EACH = 64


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
        clustering = default.cluster_examples(
            vectors=driver.save_input(data.vectors),
            max_single=training.MAX_SINGLE_EXPERT,
            size=training.EXPERT_SIZE,
        )
        [clusters_ref] = driver.run("acoustic clusters", [clustering])
        clusters = load(driver.store, clusters_ref, OverlappingClusters)

        # An expert's task holds only its own rows, so a label elsewhere leaves it done.
        subsets = (
            data.subset(*own)[0] for own in zip(clusters.rows, clusters.is_core, strict=True)
        )
        fits = [
            default.fit_expert(data=driver.save_input(subset), n_experts=len(clusters.rows))
            for subset in subsets
        ]
        combining = default.combine_experts(
            data=driver.save_input(data),
            vocabulary=driver.save_input(vocabulary),
            clusters=clusters_ref,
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
        """Each sampled window inherits its example's words, and every example weighs the same."""
        # Examples share the usual number of rows, but each gets four if the limit allows it.
        at_least = min(4, _MAX_ROWS // len(examples))
        per_example = min(max(_USUAL_ROWS // len(examples), at_least), _MAX_ROWS_EACH)
        samples = [example.sample(per_example) for example in examples]
        counts = np.array([sum(run.n_windows for run in runs) for runs in samples])
        weights = np.array([1 if e.present or e.absent else BACKGROUND_WEIGHT for e in examples])
        return TrainingSet(
            vectors=self.project([run for runs in samples for run in runs]),
            example_of_row=np.repeat(np.arange(len(examples)), counts),
            sample_weight=np.repeat(weights / counts, counts),
            is_core=np.ones(counts.sum(), bool),
            present=[list(dict.fromkeys(vocabulary.bag(e.terms))) for e in examples],
            absent_only={
                number: vocabulary.bag(example.absent)
                for number, example in enumerate(examples)
                if example.absent and not example.present
            },
            n_words=len(vocabulary),
        )
