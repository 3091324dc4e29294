"""Names the classifiers, in the order of Ahmad and Shah's Table 5.2."""

import re
from collections.abc import Sequence

from isletguard.core.errors import InputError

OF_THE_PAPER = (
    "lasso", "ridge", "elastic-net", "lasso-lars", "logistic-regression", "knn", "svm-linear", "svm-rbf",
    "svm-polynomial", "logistic-sgd", "svm-sgd", "random-forest", "adaboost", "gradient-boosting", "mlp",
)  # fmt: skip
HYBRID = "hybrid"
NAMES = (*OF_THE_PAPER, HYBRID)
# On a run: its own classifier, which always takes part, and one that learns the others' rows alone.
BILSTM, BILSTM_RETRAINED = "bilstm", "bilstm-retrained"
NAMES_ON_A_RUN = (*NAMES, BILSTM_RETRAINED, BILSTM)
_ALSO_CALLED = {
    "k-nn": "knn",
    "k-nearest-neighbors": "knn",
    "k-nearest-neighbours": "knn",
    "linear-svm": "svm-linear",
    "rbf-svm": "svm-rbf",
    "svm-poly": "svm-polynomial",
    "logistic": "logistic-regression",
    "ada-boost": "adaboost",
}


def spelled(word: str) -> str:
    """Return the standard spelling of a classifier's name."""
    name = re.sub(r"[\s_]+", "-", word.strip().lower())
    return _ALSO_CALLED.get(name, name)


def chosen(words: Sequence[str], known: Sequence[str]) -> list[str]:
    """Return the known classifiers that the words name, or all if they name none. Refuse any other name."""
    names = {spelled(part): part for word in words for part in word.split(",") if part.strip()}
    if unknown := [word for name, word in names.items() if name not in known]:
        raise InputError(f"there is no classifier {unknown[0]!r} here; choose from {', '.join(known)}")
    return [name for name in known if name in names or not names]
