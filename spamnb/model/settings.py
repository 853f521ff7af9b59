"""The settings that a model is created with, and keeps."""

import math
from typing import Any, NamedTuple

from ..classifiers.registry import ALGORITHMS, Algorithm
from ..errors import CorruptModelError, ModelError, UsageError
from ..labels.task import SPAM_TASK, check_task
from ..serialization import deserialize_fields, serialize_fields
from ..storage.store import Summary

TOKENIZERS = ("auto", "mail", "text", "simple")
_SETTINGS_FIELDS = {
    "algorithm": "algorithm",
    "features": "features",
    "tokenizer": "tokenizer",
    "alpha": "alpha",
    "prior_alpha": "prior_alpha",
    "task": "task",
    "subwords": "has_topic_features",
    "label_type": "label_type",
}


class Choices(NamedTuple):
    """The settings that a user specified. None leaves one to the model, or to the default.

    Pickles of `SpamFilter` name this class and depend on the order of its fields.
    """

    algorithm: str | None = None
    features: str | None = None
    tokenizer: str | None = None
    alpha: float | None = None
    prior_alpha: float | None = None
    task: str | None = None

    def get_specified(self) -> dict[str, Any]:
        """Return the choices that are not None, by name."""
        return {name: value for name, value in self._asdict().items() if value is not None}


class Settings(NamedTuple):
    """A model's settings. One that its algorithm does not have is None.

    task: the one that the user declared. With None, the model's classes determine it.
    has_topic_features: True if the first run had other labels than spam and ham.
    label_type: `number` or `boolean`, if that run's labels were not strings.
    """

    algorithm: str
    features: str | None
    tokenizer: str | None
    alpha: float | None
    prior_alpha: float | None
    task: str | None = None
    has_topic_features: bool | None = None
    label_type: str | None = None

    @classmethod
    def from_choices(cls, choices: Choices) -> "Settings":
        """Fill in the algorithm's defaults, and refuse `choices` that it does not have."""
        name = "default" if choices.algorithm is None else choices.algorithm
        _check_choice("algorithm", name, tuple(ALGORITHMS))
        algorithm = ALGORITHMS[name]
        tokenizer = "auto" if algorithm.takes_text else None
        defaults = cls(name, algorithm.features, tokenizer, algorithm.alpha, algorithm.prior_alpha)
        check_task(choices.task)
        if choices.task == SPAM_TASK and not algorithm.takes_text:
            raise UsageError(f"the {name} algorithm is for feature tables, so its task is classes")
        for setting, value in choices._replace(task=None).get_specified().items():
            if getattr(defaults, setting) is None:
                raise UsageError(f"the {name} algorithm has no {setting} setting")
            if setting.endswith("alpha") and (isinstance(value, str) or not 0 <= value < math.inf):
                raise UsageError(f"{setting} must be a number of at least 0, not {value!r}")
        settings = defaults._replace(**choices.get_specified())
        if algorithm.takes_text:
            _check_choice("tokenizer", settings.tokenizer, TOKENIZERS)
            _check_choice("features", settings.features, ("set", "bag"))
        if algorithm.is_calibrated and (settings.features == "bag" or settings.alpha == 0):
            raise UsageError(f"the {name} algorithm needs set features and an alpha above 0")
        return settings

    @classmethod
    def deserialize(cls, stored: dict[str, Any]) -> "Settings":
        """Return the settings that are `stored` in a model file or an export."""
        try:
            if not stored.keys() <= _SETTINGS_FIELDS.keys():
                raise ValueError("unknown key")
            settings = cls(**deserialize_fields(stored, _SETTINGS_FIELDS))
            checked = cls.from_choices(settings.choices)
        except (TypeError, ValueError, AttributeError):
            raise CorruptModelError("its settings cannot be read") from None
        # Format 1 had no `auto`, and `mail` was its default.
        if "subwords" not in stored and checked.tokenizer == "mail":
            return checked._replace(tokenizer="auto")
        return checked._replace(
            has_topic_features=settings.has_topic_features, label_type=settings.label_type
        )

    def serialize(self) -> dict[str, Any]:
        """Return the settings under their stored keys."""
        return serialize_fields(self, _SETTINGS_FIELDS)

    @property
    def choices(self) -> Choices:
        """The settings that a user can specify."""
        return Choices._make(self[: len(Choices._fields)])

    @property
    def traits(self) -> Algorithm:
        """The registry entry of the algorithm."""
        return ALGORITHMS[self.algorithm]

    @property
    def is_bag(self) -> bool:
        """Whether a token counts as often as it occurs."""
        return self.traits.supports_bag and self.features == "bag"

    @property
    def parses_mail(self) -> bool:
        """Whether a document that is mail has its header parsed."""
        return self.traits.takes_text and self.tokenizer != "text"

    def apply_choices(self, choices: Choices) -> "Settings":
        """Refuse `choices` that contradict these settings. `mail` or `text` may override `auto`."""
        settings = self
        if self.tokenizer == "auto" and choices.tokenizer in ("mail", "text"):
            settings = self._replace(tokenizer=choices.tokenizer)
        settings = settings._replace(task=self.task or choices.task)
        for name, value in choices.get_specified().items():
            if value != getattr(settings, name):
                raise UsageError(
                    f"the model was trained with {name} {getattr(self, name)}, not {value}; "
                    "leave that option out, or train a new model"
                )
        return settings

    def describe_mismatch(self, other: "Settings") -> str | None:
        """Return why a model with `other` settings cannot share messages with ours, if so."""
        other_values = other.serialize()
        for key, ours in self.serialize().items():
            theirs = other_values[key]
            has_same_words = key == "tokenizer" and "simple" not in (ours, theirs)
            if ours != theirs and key not in ("label_type", "task") and not has_same_words:
                return f"trained with {key} {theirs}, but this model has {ours}"
        return None

    def check_compatible(self, other: "Settings", other_name: str) -> None:
        """Raise `ModelError` if the model `other_name`, with `other` settings, mismatches ours."""
        if mismatch := self.describe_mismatch(other):
            raise ModelError(f"{other_name}: {mismatch}")

    def check_takes_text(self, model_name: str) -> None:
        """Raise `ModelError` if the model `model_name` is one of feature tables."""
        if not self.traits.takes_text:
            raise ModelError(f"{model_name}: a {self.algorithm} model is for tables, not messages")

    def create_classifier(self) -> Any:
        """Return an unfitted instance of the algorithm's public class."""
        return self.traits.create_classifier(self.alpha, self.prior_alpha)


def load_settings(summary: Summary, choices: Choices, model_name: str) -> Settings:
    """Return the settings in the `summary` of `model_name`, unless `choices` contradict them."""
    settings = Settings.deserialize(summary.settings)
    try:
        settings._replace(task=summary.task).apply_choices(choices)
        return settings.apply_choices(choices)
    except UsageError as error:
        raise ModelError(f"{model_name}: {error}") from None


def _check_choice(name: str, value: object, allowed: tuple[str, ...]) -> None:
    if value not in allowed:
        raise UsageError(f"{name} must be one of {', '.join(allowed)}, not {value!r}")
