"""Other methods' predictions, as the engine takes them."""

from collections.abc import Callable, Mapping
from typing import Any

from ._arguments import Array, columns, finite
from ._errors import InputError

Gaussian = tuple[Array, Array]
"""The mean of the m test rows, and their covariance: m×m, or each example's block, one below the other."""


def pair(value: Any) -> tuple[Any, Any]:
    """A method's mean and covariance, as the user gave them."""
    if not (isinstance(value, tuple | list) and len(value) == 2):
        raise InputError(f"it is {value!r:.60}; give a pair of a mean and a covariance")
    return value[0], value[1]


def of_table(value: Any) -> Gaussian:
    """Checks a method's mean and covariance of a table's test rows."""
    mean, covariance = pair(value)
    means = finite(mean, "mean", 1, 2)
    if means.size != len(means):
        raise InputError(f"mean has the shape {means.shape}; give one value for each test row")
    return means.ravel(), columns(covariance, "covariance")


def labelled(against: object, convert: Callable[[Any], Gaussian]) -> list[tuple[str, Array, Array]]:
    """The label, the mean and the covariance of each method in the argument `against`."""
    if not isinstance(against, Mapping | None) or not all(isinstance(label, str) for label in against or ()):
        raise InputError('against must be a dict with a name for each method, such as {"Mine": (mean, covariance)}')
    methods = []
    for label, value in (against or {}).items():
        try:
            methods.append((label, *convert(value)))
        except InputError as error:
            raise InputError(f"against[{label!r}]: {error}") from None
    return methods
