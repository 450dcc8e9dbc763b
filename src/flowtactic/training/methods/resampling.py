"""Oversampling rare classes and undersampling the benign one, in training rows only."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from flowtactic import words
from flowtactic.errors import FlowtacticError
from flowtactic.models.learner import Dataset

OVERSAMPLERS = {"borderline": "Borderline-SMOTE", "svm": "SVM-SMOTE"}
UNDER = "under"

# Takes a message about what could not be done as asked.
Warn = Callable[[str], None]


@dataclass(frozen=True)
class Resampling:
    # In the order in which they run: at most one oversampler, and "under".
    methods: tuple[str, ...]
    # Each rarer class is filled up to this share of the benign rows.
    ratio: float = 0.1
    k: int = 5
    # The share of benign rows that undersampling keeps.
    keep: float = 0.5

    def __post_init__(self) -> None:
        over = [each for each in self.methods if each != UNDER]
        if not set(over) <= {*OVERSAMPLERS} or max(len(over), len(self.methods) - len(over)) > 1:
            raise FlowtacticError(
                "resample takes borderline or svm, under, or one of each in the order wanted, "
                f"not '{','.join(self.methods)}'"
            )
        if not (0 < self.ratio <= 1 and 0 < self.keep <= 1):
            raise FlowtacticError("ratio and keep are shares of the benign rows, above 0 and to 1")
        if self.k < 1:
            raise FlowtacticError("k is a number of neighbours, 1 or more")

    def apply(self, dataset: Dataset, seed: int, warn: Warn) -> Dataset:
        return next(self.sweep(dataset, [self.ratio], seed, warn))

    def sweep(
        self, dataset: Dataset, ratios: Sequence[float], seed: int, warn: Warn
    ) -> Iterator[Dataset]:
        """The dataset at each ratio. All take their new rows from one draw.

        Every row weighs 1, since resampling is done instead of weighing the classes.
        """
        dataset = Dataset(dataset.matrix, dataset.truth, np.ones(len(dataset)))
        if self.methods[:1] == (UNDER,):
            dataset = self._undersample(dataset, seed)
        benign = int((dataset.classes == 0).sum())
        pools = list(self._oversample(dataset, int(max(ratios) * benign), seed, warn))
        if self.methods[1:] == (UNDER,):
            dataset = self._undersample(dataset, seed)
        for ratio in ratios:
            parts = [dataset]
            for real, pool in pools:
                parts.append(pool.take(np.arange(len(pool)) < int(ratio * benign) - real))
            yield Dataset.joined(parts)

    def _undersample(self, dataset: Dataset, seed: int) -> Dataset:
        kept = dataset.classes > 0
        benign = np.random.default_rng(seed).permutation(np.flatnonzero(~kept))
        kept[benign[: max(1, int(self.keep * len(benign)))]] = True
        return dataset.take(kept)

    def _oversample(
        self, dataset: Dataset, wanted: int, seed: int, warn: Warn
    ) -> Iterator[tuple[int, Dataset]]:
        """For each rare class, how many rows it has, and new ones to bring it to `wanted`."""
        method = next((each for each in self.methods if each != UNDER), None)
        if method is None:
            return
        from flowtactic.training.methods.smote import synthesise

        classes, title = dataset.classes, OVERSAMPLERS[method]
        counts = dict(zip(*np.unique(classes[classes > 0], return_counts=True), strict=True))
        if all(count >= wanted for count in counts.values()):
            warn(f"{title} added nothing: no class has fewer than the ratio's {wanted:,} rows.")
        for kind, count in counts.items():
            if count >= wanted:
                continue
            rare, named = classes == kind, f"a class of {words.count(count, 'training row')}"
            if count == 1:
                warn(f"{title} left {named} as it is: it needs two to draw between.")
                continue
            if count <= self.k:
                warn(f"{title} used k = {count - 1}, not {self.k}, for {named}.")
            k = int(min(self.k, count - 1))
            rows = synthesise(method, dataset.matrix, rare, int(wanted - count), k, seed)
            if not len(rows):
                warn(f"{title} left {named} as it is: none of them lies on a border.")
            truth = dataset.truth[rare][:1].repeat(len(rows), axis=0)
            yield int(count), Dataset(rows, truth, np.ones(len(rows)))
