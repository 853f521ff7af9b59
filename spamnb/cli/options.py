"""Options that several commands share."""

import functools
import os
import re
from collections.abc import Callable
from typing import Any

import click

from ..classifiers.registry import ALGORITHMS
from ..model.settings import TOKENIZERS, Choices
from ..model.verdict import HAM_CUTOFF, SPAM_CUTOFF

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def combine_decorators(*decorators: Decorator) -> Decorator:
    """Return one decorator that has the effect of stacking `decorators`."""

    def apply(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def get_default_model_path() -> str:
    """Return `$SPAMNB_MODEL`, or else `model.db` in the user's data directory."""
    if path := os.environ.get("SPAMNB_MODEL"):
        return path
    from platformdirs import user_data_dir

    return os.path.join(user_data_dir("spamnb", appauthor=False), "model.db")


class QuantityType(click.types.StringParamType):
    """A number with a unit, such as `20MB` or `90d`. `units` has the factor of each."""

    def __init__(self, name: str, units: dict[str, float]) -> None:
        self.name, self._units = name, units

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        quantity = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?([a-z]*)", str(value).lower())
        if not quantity or quantity[2] not in self._units:
            units = ", ".join(filter(None, self._units))
            self.fail(f"{value!r} is not a number with one of the units {units}", param, ctx)
        return float(quantity[1]) * self._units[quantity[2]]


SIZE = QuantityType(
    "size", {"": 1, "b": 1, "k": 1e3, "kb": 1e3, "m": 1e6, "mb": 1e6, "g": 1e9, "gb": 1e9}
)
AGE = QuantityType("age", {"": 1, "h": 1 / 24, "d": 1, "w": 7, "y": 365.25})


def _require_single_value(
    context: click.Context, option: click.Parameter, values: tuple[Any, ...]
) -> Any:
    if len(set(values)) > 1:
        raise click.UsageError(
            f"{option.opts[0]} is given twice, but a model has one value; compare values with "
            "`spamnb evaluate`"
        )
    return values[0] if values else None


def _create_setting_option(name: str, **options: Any) -> Decorator:
    return click.option(name, multiple=True, callback=_require_single_value, **options)


model = click.option(
    "--model",
    metavar="PATH",
    default=get_default_model_path,
    help="The model file.  [default: $SPAMNB_MODEL, else model.db in your data directory]",
)
base = click.option(
    "--base",
    metavar="PATH",
    help="A shared model that --model refines; it is only read.  "
    "[default: the one that the model records]",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
jobs = click.option(
    "--jobs",
    "-j",
    type=click.IntRange(1, 1024),
    metavar="N",
    help="How many processes to use.  [default: one for each core]",
)
tokenizer = _create_setting_option(
    "--tokenizer",
    type=click.Choice(TOKENIZERS),
    help="mail parses headers and MIME; text parses neither; simple is the textbook's.  "
    "[default: auto, which is mail or text, depending on the training data]",
)
cutoffs = combine_decorators(
    click.option(
        "--spam-cutoff",
        type=float,
        metavar="P",
        help=f"Spam at or above this probability.  [default: {SPAM_CUTOFF}]",
    ),
    click.option(
        "--ham-cutoff",
        type=float,
        metavar="P",
        help=f"Ham at or below this; unsure between the two.  [default: {HAM_CUTOFF}]",
    ),
)


_setting_options = combine_decorators(
    _create_setting_option(
        "--algorithm",
        type=click.Choice(list(ALGORITHMS)),
        help="The algorithm of a new model. A model keeps its settings.",
    ),
    _create_setting_option(
        "--features",
        type=click.Choice(["set", "bag"]),
        help="Count a word once per message, or at every occurrence.  [default: bag for "
        "multinomial and complement, else set]",
    ),
    tokenizer,
    _create_setting_option(
        "--alpha", type=float, metavar="A", help="Smoothing of the token counts."
    ),
    _create_setting_option(
        "--prior-alpha", type=float, metavar="A", help="Smoothing of the class prior."
    ),
)


def add_settings(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add a model's settings to a command, which gets them as `choices`."""

    @functools.wraps(command)
    def call_with_choices(**values: Any) -> Any:
        choices = Choices(*(values.pop(name, None) for name in Choices._fields))
        return command(choices=choices, **values)

    return _setting_options(call_with_choices)
