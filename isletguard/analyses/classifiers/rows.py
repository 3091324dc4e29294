"""Labelled rows, from whichever source, and their division into training and test."""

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
    features: pd.DataFrame  # floats, with NaN where unknown, and categories as text
    labels: Texts
    malicious: Flags

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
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
        """At most that many, in their order."""
        return self[np.sort(rng.permutation(len(self))[:count])]

    def split(self) -> tuple[Self, Self]:
        """The last rows of each label are for the test. A shuffle would test on neighbours in time."""
        by_label = pd.Series(self.labels).groupby(self.labels)
        late = (by_label.cumcount(ascending=False) + 1 <= _TEST_SHARE * by_label.transform("size")).to_numpy()
        return self[~late], self[late]

    def also_in(self, other: Self) -> Flags:
        """Which rows have the very features of one of the other's."""
        ours, theirs = (pd.util.hash_pandas_object(each.features, index=False) for each in (self, other))
        return ours.isin(theirs).to_numpy()


@dataclass(frozen=True)
class TrainTestData:
    training: LabelledRows
    test: LabelledRows
    left_out: tuple[str, ...] = ()  # columns that are no features
