"""Turns rows into numbers for a model. An encoding is fitted on training rows, and only applied to others."""

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler

from isletguard.core.signals import Floats

_NUMBERS = make_column_selector(dtype_include="number")
_CATEGORIES = make_column_selector(dtype_exclude="number")
_MAX_INDICATORS = 300


def standardised(training: pd.DataFrame) -> Pipeline:
    """Fit Ahmad and Shah's encoding: each category becomes its alphabetical index, then eq. 5.1."""
    ordinals = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    columns = ColumnTransformer([("numbers", _median(), _NUMBERS), ("categories", ordinals, _CATEGORIES)])
    return make_pipeline(columns, StandardScaler()).fit(training)


def compressed(training: pd.DataFrame) -> ColumnTransformer:
    """Fit an encoding of standardised logarithms, with an indicator for each category.

    The logarithms keep one huge count from hiding the others.
    """
    numbers = make_pipeline(_median(), FunctionTransformer(_signed_logarithm), StandardScaler())
    max_categories = max(_MAX_INDICATORS // max(len(_CATEGORIES(training)), 1), 2)
    indicators = OneHotEncoder(handle_unknown="ignore", max_categories=max_categories, sparse_output=False)
    return ColumnTransformer([("numbers", numbers, _NUMBERS), ("categories", indicators, _CATEGORIES)]).fit(
        training
    )


def _median() -> SimpleImputer:
    return SimpleImputer(strategy="median", keep_empty_features=True)


def _signed_logarithm(values: Floats) -> Floats:
    return np.sign(values) * np.log1p(np.abs(values))
