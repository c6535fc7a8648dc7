"""The full model on data as they are given, and any basis or Gaussian against it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, overload

from numpy.typing import ArrayLike

from . import _native
from ._against import of_table
from ._arguments import Array, as_json, columns, whole_number
from ._calls import call
from ._errors import InputError, pass_on, taking_data_as_given
from ._experiments import Sd
from ._model import Model
from ._plugins import Kinds, Projection
from ._tables import Data

# Larger arrays are read where they lie, and are checked for changes before each use.
COPY_BELOW = 1 << 25


@dataclass(frozen=True)
class Scores:
    """How far a predictive distribution is from the full model's, and how well it predicts the test labels.

    Divergences are in nats. In KL(q ‖ full), q is the distribution that is scored. A score that does not apply is None.
    """

    kl_pointwise: float
    """The mean over test rows of the one-dimensional KL(q ‖ full)."""
    kl: float | None = None
    """KL(q ‖ full) between the joint predictives."""
    kl_mean: float | None = None
    """The part of `kl` that comes from the mean."""
    kl_cov: float | None = None
    """The part of `kl` that comes from the covariance."""
    kl_reverse: float | None = None
    """KL(full ‖ q), between the joint predictives."""
    variance_kept: float | None = None
    """The predictive variance beyond the noise, as a share of the full model's."""
    rmse: float | None = None
    """The root mean squared error on the test labels."""
    nll: float | None = None
    """The mean negative log density of a test label."""
    coverage: float | None = None
    """The share of the test labels within their 95% intervals."""
    accuracy: float | None = None
    """For a classifying network: the share of test examples whose likeliest class is right."""
    calibration_error: float | None = None
    """For a classifying network: the mean gap between confidence and accuracy."""


class Comparison:
    """The full model's predictive at some test inputs, against which bases are scored. `Regression.at` makes one.

    The full model is factorised once, so scoring many bases is cheap.
    """

    def __init__(self, native: _native.Comparison, check: Callable[[], None], kinds: Callable[[], Kinds] = Kinds):
        self._native, self._check, self._kinds = native, check, kinds

    def _ask(self, method: Callable[..., Any], *arguments: Any) -> Any:
        self._check()
        with call() as how:
            return method(how, *arguments)

    def floor(self, k: int) -> float:
        """A lower bound on `kl`: no basis with k columns, at any scale, does better."""
        return float(self._ask(self._native.floor, whole_number(k, "k", 0)))

    def basis(self, projection: Projection, k: int, *, seed: int = 0, **options: Any) -> Array:
        """A projection's d×k basis, as the first trial of an experiment with this `seed` draws it."""
        kinds = self._kinds()
        keys = as_json(kinds.table(projection) | options)
        sizes = whole_number(k, "k", 1), whole_number(seed, "seed", 0)
        basis: Array = self._ask(self._native.basis, kinds.native(), keys, *sizes)
        return basis

    def score(self, basis: ArrayLike) -> Scores:
        """The scores of a d×k basis. The basis is used as given, so its scale matters."""
        return Scores(**self._ask(self._native.score, columns(basis, "basis"), False)[0])

    def curve(self, basis: ArrayLike) -> list[Scores]:
        """The scores of a basis's first 1, 2, … columns, for about the price of the whole basis."""
        return [Scores(**scores) for scores in self._ask(self._native.score, columns(basis, "basis"), True)]

    def full_scores(self) -> Scores:
        """The scores of the full model itself. Its divergences are 0, so only the scores on test labels matter."""
        return Scores(**self._ask(self._native.full_scores))

    def full_gaussian(self) -> tuple[Array, Array]:
        """The full model's mean and m×m covariance, as `score_gaussian` takes them."""
        mean, covariance = self._ask(self._native.full_gaussian)
        return mean, covariance

    def score_gaussian(self, mean: ArrayLike, covariance: ArrayLike) -> Scores:
        """The scores of another method's Gaussian predictive of the m test labels, such as an ensemble's.

        `covariance` is m×m and leaves out the noise, which is added here. m variances will do, but they give no joint
        score such as `kl`.
        """
        return Scores(**self._ask(self._native.score_gaussian, *of_table((mean, covariance))))


class Regression:
    """Bayesian linear regression on all d features. The data are used as given, with no intercept and no scaling.

    Args:
        X: The n×d inputs, in any form that `compare` takes. An array over 32 MB is not copied, so it must not change.
        y: The n labels.
        noise_sd: σ, the sd of the labels' noise. "auto" takes the value that maximises the evidence.
        prior_sd: λ, the sd of the prior on each weight. "auto" takes the value that maximises the evidence.
        mean: "full" keeps the full posterior mean in every subspace, and projects only the uncertainty.
        already_centred: Whether you centred the data. The evidence then counts n − 1 observations.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        noise_sd: Sd | None = "auto",
        prior_sd: Sd | None = "auto",
        mean: Literal["projected", "full"] = "projected",
        already_centred: bool = False,
    ) -> None:
        self._data = Data(copy_below=COPY_BELOW)
        self._data.add_training(X, y)
        self._model = {"noise_sd": noise_sd, "prior_sd": prior_sd, "mean": mean}
        self._check = _guard(self._data, "X")
        with taking_data_as_given(), call() as how:
            self._native, notices = _native.Regression.new(how, *self._experiment(self._data), bool(already_centred))
        pass_on(notices)
        self._at_training_rows = Comparison(self._native.at_training_rows(), self._check)

    def _experiment(self, data: Data) -> tuple[str, dict[str, _native.MemoryTable]]:
        keys = {"projection": [], "model": self._model, "data": data.keys | {"preprocess": "none"}}
        return as_json(keys), data.natives()

    @property
    def noise_sd(self) -> float:
        """σ, the sd of the labels' noise."""
        return self._at_training_rows._native.sds()[0]

    @property
    def prior_sd(self) -> float:
        """λ, the sd of the prior on each weight."""
        return self._at_training_rows._native.sds()[1]

    def at(self, X_test: Any, y_test: Any = None, *, reference: Any = None) -> Comparison:
        """A `Comparison` that scores bases at m×d test inputs. With `y_test` it gives the held-out scores too."""
        if X_test is None:
            raise InputError("X_test is None; give the test inputs")
        self._check()
        data = self._data.copy()
        data.add_test(X_test, y_test, reference)
        check = _guard(data, "X", "X_test", "reference")
        with taking_data_as_given(), call() as how:
            native, notices = self._native.at(how, *self._experiment(data))
        pass_on(notices)
        return Comparison(native, check)

    def basis(self, projection: Projection, k: int, *, seed: int = 0, **options: Any) -> Array:
        """A projection's d×k basis. If the projection reads the test inputs, the training inputs stand in for them."""
        return self._at_training_rows.basis(projection, k, seed=seed, **options)

    def fit(self, basis: ArrayLike) -> Model:
        """The regression in the span of a d×k basis. Only an orthonormal basis leaves the prior unchanged."""
        return Model(self._at_training_rows._ask(self._native.fit, columns(basis, "basis")))

    @overload
    def predict(self, X: Any, return_std: Literal[False] = False) -> Array: ...

    @overload
    def predict(self, X: Any, return_std: Literal[True]) -> tuple[Array, Array]: ...

    def predict(self, X: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """The full model's predictive mean of each row, and with `return_std` its sd, noise included."""
        comparison = self.at(X)
        mean, sd = comparison._ask(self._native.predict, comparison._native)
        return (mean, sd) if return_std else mean


def _guard(data: Data, *names: str) -> Callable[[], None]:
    """Returns a function that raises if one of the named tables, being too large to copy, has changed."""
    tables = {name: data.tables[name] for name in names if name in data.tables}
    large = {name: table.native for name, table in tables.items() if table.is_borrowed}

    def checksums() -> dict[str, str]:
        with call() as how:
            return {name: table.checksum(how) for name, table in large.items()}

    first = checksums()

    def check() -> None:
        for name, checksum in checksums().items():
            if checksum != first[name]:
                raise InputError(f"{name} has changed since it was given; give a copy, or make a new Regression")

    return check
