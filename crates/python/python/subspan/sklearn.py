"""Estimators for scikit-learn. They need the extra `sklearn`."""

from typing import Any, Literal

import numpy as np

try:
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, RegressorMixin, TransformerMixin
    from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
except ImportError as error:
    raise ImportError("subspan.sklearn needs scikit-learn 1.6 or later: pip install 'subspan[sklearn]'") from error

from ._arguments import Array, FilePath
from ._diagnosis import Diagnosis
from ._errors import InputError, taking_data_as_given
from ._experiments import Sd, fit
from ._frames import collected
from ._model import Model
from ._plugins import Projection
from ._tables import Columns

__all__ = ["SubspaceRegressor", "SubspaceRegressorCV"]

ON_A_GAP = 'fill it in, or leave out its row; an estimator with missing="mean" fills in features'


class SubspaceRegressor(ClassNamePrefixFeaturesOutMixin, RegressorMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Bayesian linear regression in a subspace of the features, with calibrated predictive sds.

    Use this class when you give `k`, as in a grid search. With its defaults it is the same as `SubspaceRegressorCV`.

    Parameters
    ----------
    projection : str, function or dict, default="pls"
        What chooses the subspace. Pass your own as its decorated function, so that parallel workers get it too.
    k : int, "auto" or "best", default="best"
        The size of the subspace. "best" tunes it and the prior for accuracy. "auto" takes the smallest within one
        standard error of the lowest cross-validated squared error.
    calibrate : bool or None, default=None
        Whether to scale the predictive sds to the errors on held-out rows. None scales them, and warns of a table
        that does not allow it. True refuses such a table.
    variance : "subspace", "full" or None, default=None
        Whether the predictive sds come from the subspace or from the full model. None is "full", wherever that fits
        in memory.
    cv : int, splitter, list of splits or None, default=None
        The folds that choose k and calibrate. None leaves out each row with k="best", and is otherwise up to 10.
    ordered : bool, default=False
        Whether the rows are in the order of time, so that a fold trains only on earlier rows.
    preprocess : {"standardize", "center", "none"}, default="standardize"
        How the features are centred and scaled. "none" fits no intercept.
    noise_sd, prior_sd : float or "auto", default="auto"
        The sds of the labels' noise and of the prior on each weight. "auto" maximises the evidence.
    mean : {"projected", "full"}, default="projected"
        "full" keeps the full model's mean, and projects only the uncertainty.
    categorical, drop : names or positions, default=None
        Columns to take as categories, and to leave out. A frame's categories, and most columns of words, are
        detected without `categorical`.
    missing : {"error", "mean"}, default="error"
        "mean" fills NaN with the training rows' means.
    na : value or list, default=None
        Further values that mean "missing", such as -999.
    seed : int, default=0
        The seed of the folds and of a random projection.

    Attributes
    ----------
    coef_ : ndarray
        The weights, in the data's own units. A category has one for each level, and a dropped column has 0.
        Several targets have a row each, and make `intercept_` and `k_` arrays.
    intercept_ : float
        The prediction where every feature is 0.
    k_ : int
        The size of the subspace.
    cv_results_, penalty_results_ : dict or None
        The curves behind k and the prior, as in `subspan.Model`.
    model_ : subspan.Model
        The fitted model.
    n_features_in_ : int
        The number of columns of `X`.
    feature_names_in_ : ndarray
        The names of the columns of `X`, if it was a frame.
    """

    def __init__(
        self,
        projection: Projection = "pls",
        k: int | Literal["auto", "best"] = "best",
        calibrate: bool | None = None,
        *,
        variance: Literal["subspace", "full"] | None = None,
        cv: Any = None,
        ordered: bool = False,
        preprocess: Literal["standardize", "center", "none"] = "standardize",
        noise_sd: Sd = "auto",
        prior_sd: Sd = "auto",
        mean: Literal["projected", "full"] = "projected",
        categorical: Columns = None,
        drop: Columns = None,
        missing: Literal["error", "mean"] = "error",
        na: Any = None,
        seed: int = 0,
    ) -> None:
        self.projection = projection
        self.k = k
        self.calibrate = calibrate
        self.variance = variance
        self.cv = cv
        self.ordered = ordered
        self.preprocess = preprocess
        self.noise_sd = noise_sd
        self.prior_sd = prior_sd
        self.mean = mean
        self.categorical = categorical
        self.drop = drop
        self.missing = missing
        self.na = na
        self.seed = seed

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing == "mean"
        tags.target_tags.multi_output = True
        return tags

    def _checked(self, X: Any, is_fit: bool) -> Any:
        """Validates `X` for scikit-learn. A frame stays as it is. NaN is left for the engine to locate and refuse."""
        X = collected(X)
        is_frame = hasattr(X, "columns")
        has_categories = not is_fit and self.model_._native.has_categories()
        has_words = self.categorical is not None or self.drop is not None or has_categories
        how = {"accept_sparse": "csr", "ensure_all_finite": False, "dtype": None if has_words else "numeric"}
        try:
            return validate_data(self, X, reset=is_fit, skip_check_array=is_frame, ensure_min_samples=1 + is_fit, **how)
        except ValueError as error:
            raise InputError(str(error)) from None

    def _with_dropped(self, values: Array) -> Array:
        """`values` with a 0 for each dropped column, since pipelines and feature selectors go by a column's place."""
        width, sources = self.model_._native.weight_sources()
        return np.insert(values, np.searchsorted(sources, np.setdiff1d(np.arange(width), sources)), 0, axis=-1)

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, reference: Any = None
    ) -> "SubspaceRegressor":
        """Fits a model for each column of `y`.

        Only the ratios of `sample_weight` matter, unless `noise_sd` is given. Rows with equal `groups` are held out
        together, and `reference` is for `optimal-reference`.
        """
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        if str(self.missing) == "drop-rows":
            raise InputError('an estimator must predict every row; give missing="mean", or drop the rows first')
        X = self._checked(X, is_fit=True)
        try:
            y = collected(y)
            shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
            is_as_given = (hasattr(y, "name") and len(shape) == 1) or (len(shape) == 2 and shape[1] > 1)
            labels = y if is_as_given else column_or_1d(y, warn=True)
        except ValueError as error:
            raise InputError(str(error)) from None
        settings = {name: getattr(self, name) for name in SubspaceRegressor._get_param_names()}
        with taking_data_as_given(ON_A_GAP):
            self.model_: Model = fit(
                X, labels, groups=groups, reference=reference, sample_weight=sample_weight, **settings
            )
        self.coef_ = self._with_dropped(self.model_.coef)
        self.intercept_, self.k_ = self.model_.intercept, self.model_.k
        self.cv_results_, self.penalty_results_ = self.model_.cv_results, self.model_.penalty_results
        self._n_features_out = int(np.sum(self.k_))
        return self

    def predict(self, X: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """The predictive mean of each row, and with `return_std` its sd, noise included."""
        check_is_fitted(self, "model_")
        with taking_data_as_given(ON_A_GAP):
            mean, sd = self.model_.predict(self._checked(X, is_fit=False), return_std=True)
        return (mean, sd) if return_std else mean

    def interval(self, X: Any, level: float = 0.95) -> tuple[Array, Array]:
        """The lower and the upper end of the interval that holds each row's label with a chance of `level`."""
        check_is_fitted(self, "model_")
        with taking_data_as_given(ON_A_GAP):
            return self.model_.interval(self._checked(X, is_fit=False), level)

    def transform(self, X: Any) -> Array:
        """The rows' `k_` coordinates in the subspace."""
        check_is_fitted(self, "model_")
        return self.model_.transform(self._checked(X, is_fit=False))

    def inverse_transform(self, X: Any) -> Array:
        """The rows that have these coordinates and nothing outside the subspace, with the columns of `coef_`."""
        check_is_fitted(self, "model_")
        return self._with_dropped(self.model_.inverse_transform(X))

    def diagnose(self, X: Any) -> Diagnosis:
        """How far each row lies from the training rows, and whether it is too far for its prediction to be trusted."""
        check_is_fitted(self, "model_")
        return self.model_.diagnose(self._checked(X, is_fit=False))

    def save(self, file: FilePath) -> None:
        """Writes the model file that `subspan.load_model` and the command line open."""
        check_is_fitted(self, "model_")
        self.model_.save(file)


class SubspaceRegressorCV(SubspaceRegressor):
    """The tuned model, which is the one to use for predictions.

    It tunes the prior for accuracy, takes the smallest subspace that predicts as the full model does, and gives the
    full model's sds, calibrated on rows that were left out. Its parameters, their defaults and its attributes are those
    of `SubspaceRegressor`.
    """
