"""What the `default` recipe's experts are fitted on: examples' windows, and backgrounds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress, groupby

import numpy as np

from earmark.pipelines.examples import Example
from earmark.pipelines.space import split_evenly
from earmark.pipelines.trainer import Trainer
from earmark_core.arrays import Integers, evenly_spaced
from earmark_core.classifier.training import Source, TrainingSet
from earmark_core.text.vocabulary import Vocabulary
from earmark_workers.tasks import augmentation, default
from earmark_workers.tasks.augmentation import Original

# Of a row, where a labelled example weighs 1. An unlabelled window may hold a word after all.
COPY_WEIGHT, INVENTED_WEIGHT, UNLABELLED_WEIGHT = 0.3, 1.0, 0.2
MAX_COPIES, MAX_COPIES_EACH = 1024, 4
MAX_UNLABELLED = 768  # rows
LONG = 4  # windows, from which a description may be of only some of them

_USUAL_ROWS, _MAX_ROWS = 8192, 65_536  # windows, over all the examples
_MAX_ROWS_EACH, _MAX_CANDIDATES_EACH = 64, 1024
_N_AMBIENCES = 64


@dataclass(frozen=True)
class TrainingSets:
    trainer: Trainer
    vocabulary: Vocabulary

    def labelled(self, examples: Sequence[Example], *, out_of: int) -> TrainingSet:
        """They share the usual number of rows, but each gets four if the limit allows it."""
        at_least = min(4, _MAX_ROWS // out_of)
        return self._rows(examples, min(max(_USUAL_ROWS // out_of, at_least), _MAX_ROWS_EACH))

    def whole(self, examples: Sequence[Example], unlabelled: Sequence[Example]) -> TrainingSet:
        localized, rests = self.localize(examples, among=examples)
        data = self.labelled(localized, out_of=len(examples))
        if self.trainer.settings.augments:
            data = self._with_copies(data, localized, unlabelled)
        data = data.with_rows(self._negatives(), Source.INVENTED, INVENTED_WEIGHT)
        if others := sorted([*unlabelled, *rests], key=lambda own: own.id)[:MAX_UNLABELLED]:
            runs = [run for own in others for run in own.sample(MAX_UNLABELLED // len(others))]
            data = data.with_rows(self.trainer.project(runs), Source.UNLABELLED, UNLABELLED_WEIGHT)
        return data

    def localize(
        self, examples: Sequence[Example], *, among: Sequence[Example]
    ) -> tuple[list[Example], list[Example]]:
        """The examples, each long one with only the windows of its sound; and the other windows."""
        long = [own for own in examples if own.present and len(own.windows) >= LONG]
        if not (long := long[: _MAX_ROWS // LONG]):
            return list(examples), []
        most = min(_MAX_ROWS // len(long), _MAX_CANDIDATES_EACH)
        long = [replace(own, windows=_spread(own.windows, most)) for own in long]
        driver, references = self.trainer.driver, [own for own in among if own.present]
        references = references[:_USUAL_ROWS]
        numbers = {own.id: number for number, own in enumerate(references)}
        known = driver.save_input(self._rows(references, _USUAL_ROWS // len(references)))
        tasks = [
            default.locate_sounds(
                candidates=driver.save_input(self._rows(some, most)),
                references=known,
                selves=[numbers.get(own.id, -1) for own in some],
            )
            for some in split_evenly(long, _USUAL_ROWS // most)
        ]
        verdicts = iter(np.concatenate(driver.results("locating", tasks)).tolist())
        narrowed, rests = {}, []
        for own in long:
            is_kept = np.fromiter(verdicts, bool, len(own.windows))
            narrowed[own.id] = replace(own, windows=list(compress(own.windows, is_kept)))
            if rest := list(compress(own.windows, ~is_kept)):
                rests.append(Example(own.id, own.track, rest))
        return [narrowed.get(own.id, own) for own in examples], rests

    def _rows(self, examples: Sequence[Example], most_each: int) -> TrainingSet:
        """Each sampled window inherits its example's words, and every example weighs the same."""
        samples, bag = [example.sample(most_each) for example in examples], self.vocabulary.bag
        counts = np.array([sum(run.n_windows for run in runs) for runs in samples])
        return TrainingSet(
            vectors=self.trainer.project([run for runs in samples for run in runs]),
            example_of_row=np.repeat(np.arange(len(examples)), counts),
            sources=np.full(counts.sum(), Source.LABELLED, np.int8),
            sample_weight=np.repeat(1 / counts, counts),
            is_core=np.ones(counts.sum(), bool),
            present=[list(dict.fromkeys(bag(example.terms))) for example in examples],
            absent_only={
                number: bag(example.absent)
                for number, example in enumerate(examples)
                if example.absent and not example.present
            },
            n_words=len(self.vocabulary),
        )

    def _with_copies(
        self, data: TrainingSet, examples: Sequence[Example], unlabelled: Sequence[Example]
    ) -> TrainingSet:
        usable = [n for n, own in enumerate(examples) if own.present and own.has_spectrogram]
        if not (usable := usable[:MAX_COPIES]):
            return data
        n_each = min(MAX_COPIES // len(usable), MAX_COPIES_EACH)
        ambiences = [own.track.first_window for own in unlabelled if own.has_spectrogram]
        # Tasks are cut by the first digit of the id, so that a new label leaves most of them done.
        tasks = [
            augmentation.copy_over_backgrounds(
                encoder_name=self.trainer.settings.encoder,
                originals=[
                    Original.of(examples[n].track, number=1 + copy)
                    for n in some
                    for copy in range(n_each)
                ],
                ambiences=ambiences[:_N_AMBIENCES],
                projection=self.trainer.space.projection,
            )
            for _, some in groupby(usable, key=lambda n: examples[n].id[0])
        ]
        vectors = np.vstack(self.trainer.driver.results("backgrounds", tasks))
        return data.with_rows(vectors, Source.AUGMENTED, COPY_WEIGHT, np.repeat(usable, n_each))

    def _negatives(self) -> Integers:
        projecting = augmentation.project_negatives(
            encoder_name=self.trainer.settings.encoder, projection=self.trainer.space.projection
        )
        return self.trainer.driver.results("backgrounds", [projecting])[0]


def _spread(windows: Sequence[int], most: int) -> list[int]:
    return [windows[n] for n in evenly_spaced(len(windows), most)]
