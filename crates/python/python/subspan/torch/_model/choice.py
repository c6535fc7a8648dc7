"""Which of a model's parameters are the weights that get a posterior."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import Any

from torch import Tensor, nn

from ..._errors import InputError

Parameters = str | nn.Module | Iterable[str | nn.Module | nn.Parameter] | None


def plain_name(name: str) -> str:
    """Without what `torch.compile` and the parallel wrappers put into a parameter's name."""
    return name.replace("_orig_mod.", "").removeprefix("module.")


def listed(names: list[str]) -> str:
    """The first few, for a message."""
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")


def chosen_weights(model: nn.Module, wanted: Parameters) -> dict[str, nn.Parameter]:
    """In the model's own order. A tied weight counts once, and any of its names finds it."""
    named = dict(model.named_parameters(remove_duplicate=False))
    if wanted is None:
        found = [weight for weight in named.values() if weight.requires_grad]
    else:
        is_one = isinstance(wanted, str | Tensor | nn.Module) or not isinstance(wanted, Iterable)
        items: Iterable[Any] = [wanted] if is_one else wanted  # type: ignore[assignment]
        found = [weight for item in items for weight in _weights_of(item, named)]
    identities = set(map(id, found))
    chosen = {name: weight for name, weight in model.named_parameters() if id(weight) in identities and weight.numel()}
    if not chosen:
        raise InputError("the model has no weights that require a gradient; name some with parameters=")
    for name, weight in chosen.items():
        if not weight.is_floating_point() or not weight.detach().isfinite().all():
            raise InputError(f"the model's {name} must hold finite real numbers")
    return chosen


def _weights_of(item: object, named: dict[str, nn.Parameter]) -> list[nn.Parameter]:
    held = set(map(id, item.parameters() if isinstance(item, nn.Module) else [item]))
    found = [weight for name, weight in named.items() if id(weight) in held or _is_within(name, item)]
    found = found or [weight for name, weight in named.items() if _is_within(plain_name(name), item, plain_name)]
    if not found:
        nearest = "".join(f"; did you mean {near!r}?" for near in get_close_matches(str(item), named, 1))
        raise InputError(f"parameters: the model has no parameter or submodule {item!r:.60}{nearest}")
    return found


def _is_within(name: str, owner: object, rename: Callable[[str], str] = str) -> bool:
    return isinstance(owner, str) and (name + ".").startswith(rename(owner) + ".")
