"""Holds labelled rows, from whichever source, and divides them into training and test."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from isletguard.core.signals import Flags
from isletguard.records.tables import Texts

_TEST_SHARE = 0.3


@dataclass(frozen=True)
class LabelledRows:
    """Holds each row's features, its label, and whether it is an attack."""

    features: pd.DataFrame  # floats, with NaN where unknown, and categories as text
    labels: Texts
    malicious: Flags

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Concatenate the parts."""
        return cls(
            pd.concat([each.features for each in parts], ignore_index=True),
            np.concatenate([each.labels for each in parts]),
            np.concatenate([each.malicious for each in parts]),
        )

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: Any) -> Self:
        return type(self)(self.features.iloc[chosen], self.labels[chosen], self.malicious[chosen])

    def sample(self, count: int, rng: np.random.Generator) -> Self:
        """Draw at most `count` rows at random, and keep them in their order."""
        return self[np.sort(rng.permutation(len(self))[:count])]

    def split(self) -> tuple[Self, Self]:
        """Return training and test rows. The test gets the last rows of each label.

        A shuffle would test on the training rows' neighbours in time.
        """
        by_label = pd.Series(self.labels).groupby(self.labels)
        late = (by_label.cumcount(ascending=False) + 1 <= _TEST_SHARE * by_label.transform("size")).to_numpy()
        return self[~late], self[late]

    def also_in(self, other: Self) -> Flags:
        """Flag the rows whose features equal those of some row of the other."""
        ours, theirs = (pd.util.hash_pandas_object(each.features, index=False) for each in (self, other))
        return ours.isin(theirs).to_numpy()


@dataclass(frozen=True)
class TrainTestData:
    """Holds the rows that every classifier is trained and tested on."""

    training: LabelledRows
    test: LabelledRows
    left_out: tuple[str, ...] = ()  # columns that are no features
