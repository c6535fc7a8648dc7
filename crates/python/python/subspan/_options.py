"""A function's keywords, as options that an experiment can set and sweep."""

import inspect
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Union

from ._arguments import plain
from ._errors import InputError

Schema = dict[str, Any]

TYPES: dict[object, tuple[str, str]] = {
    bool: ("boolean", "true or false"),
    int: ("integer", "a whole number"),
    float: ("number", "a number"),
    str: ("string", "a string"),
    list: ("array", "a list"),
    tuple: ("array", "a list"),
    Sequence: ("array", "a list"),
}
WORDS = dict(TYPES.values())


class OptionError(Exception):
    """An option that cannot be used. The arguments are the option's name, and what is wrong with it."""


def _schema(hint: Any) -> Schema:
    """The JSON Schema of a type hint. A type that TOML lacks gets the empty schema, which allows any value."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        texts = [text for text in arguments[1:] if isinstance(text, str)]
        return _schema(arguments[0]) | ({"description": texts[0]} if texts else {})
    if origin is Literal:
        return {
            "type": sorted({TYPES[type(word)][0] for word in arguments if word is not None}),
            "enum": list(arguments),
        }
    if origin in (Union, types.UnionType):
        choices = [_schema(argument) for argument in arguments if argument is not type(None)]
        return choices[0] if len(choices) == 1 else {"anyOf": choices}
    return {"type": TYPES[origin or hint][0]} if (origin or hint) in TYPES else {}


def _fitted(value: Any, schema: Schema) -> Any:
    """`value` as the type that `schema` asks for, or None if it does not fit. An int may stand for a float."""
    if "anyOf" in schema:
        return next((fit for choice in schema["anyOf"] if (fit := _fitted(value, choice)) is not None), None)
    if "enum" in schema:
        return value if value in schema["enum"] else None
    if schema.get("type") == "number" and type(value) is int:
        return float(value)
    return value if schema.get("type") in (None, TYPES.get(type(value), ("",))[0]) else None


def _wanted(schema: Schema) -> str:
    if "anyOf" in schema:
        return " or ".join(map(_wanted, schema["anyOf"]))
    return "one of " + ", ".join(map(str, schema["enum"])) if "enum" in schema else WORDS[schema["type"]]


@dataclass(frozen=True)
class Options:
    properties: dict[str, Schema]
    required: list[str]

    @staticmethod
    def of(function: Callable[..., object], positional: Sequence[str]) -> "Options":
        """The options of `function`: its parameters that follow the `positional` ones."""
        parameters = list(inspect.signature(function).parameters.values())
        leading = [first for first in parameters[: len(positional)] if first.kind <= first.POSITIONAL_OR_KEYWORD]
        keywords = parameters[len(positional) :]
        is_variadic = any(keyword.kind in (keyword.VAR_POSITIONAL, keyword.VAR_KEYWORD) for keyword in keywords)
        if len(leading) < len(positional) or is_variadic:
            raise InputError(f"the function must take ({', '.join(positional)}), and then only named options")
        options = Options({}, [keyword.name for keyword in keywords if keyword.default is keyword.empty])
        for keyword in keywords:
            hint = type(keyword.default) if keyword.annotation is keyword.empty else keyword.annotation
            if isinstance(hint, str):
                try:
                    hint = eval(hint, getattr(inspect.unwrap(function), "__globals__", {}))
                except NameError:
                    hint = type(keyword.default)
            options.properties[keyword.name] = _schema(hint)
            if keyword.default is not keyword.empty and keyword.default is not None:
                options.properties[keyword.name]["default"] = plain(keyword.default, f"the default of {keyword.name}")
        return options

    def schema(self, description: str) -> Schema:
        return {
            "description": description,
            "type": "object",
            "properties": self.properties,
            "additionalProperties": False,
        }

    def filled(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Checks the `given` options, and adds the defaults of the others."""
        for key in given:
            if key not in self.properties:
                nearest = "".join(f"did you mean `{near}`? " for near in get_close_matches(key, self.properties, 1))
                raise OptionError(key, f"unknown key; {nearest}The choices are {', '.join(self.properties) or 'none'}")
        values = {}
        for key, schema in self.properties.items():
            if key in given:
                values[key] = _fitted(given[key], schema)
                if values[key] is None:
                    raise OptionError(key, f"expected {_wanted(schema)}")
            elif key in self.required:
                raise OptionError(key, f"`{key}` is missing; add it")
            elif "default" in schema:
                usual = _fitted(schema["default"], schema)
                values[key] = schema["default"] if usual is None else usual
        return values
