"""scikit-learn's estimator protocol without scikit-learn, and saving without pickle."""

import inspect
import json
import os
import sys
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np

from .errors import ModelError
from .fileio import open_atomic
from .serialization import FieldTable, deserialize_fields

_FILE_FORMAT = 1


class NotFittedError(ValueError, AttributeError):
    """The estimator was used before `fit`."""


def get_sklearn_exception(base: type, name: str) -> Any:
    """Return `base` or, if scikit-learn is loaded, a subclass of it and of its exception `name`."""
    sklearn_class = getattr(sys.modules.get("sklearn.exceptions"), name, None)
    return _combine_exceptions(sklearn_class, base) if sklearn_class else base


@cache
def _combine_exceptions(sklearn_class: type, base: type) -> type:
    # pickle cannot import a class that is created at run time, so instances name a factory.
    def reduce(error: Exception) -> tuple[object, ...]:
        return _rebuild_exception, (base, sklearn_class.__name__, error.args), vars(error)

    return type(sklearn_class.__name__, (sklearn_class, base), {"__reduce__": reduce})


def _rebuild_exception(base: type[Exception], name: str, arguments: tuple[object, ...]) -> Any:
    return get_sklearn_exception(base, name)(*arguments)


class Estimator:
    """Base class. Parameters are the constructor's arguments; fitted attributes end in `_`."""

    # The attribute whose presence means that the estimator is fitted.
    _FITTED_ATTRIBUTE: ClassVar[str]
    # The fitted attributes that `save` writes beside the parameters.
    _STORED_FIELDS: ClassVar[FieldTable]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters by name. `deep` has no effect, because none is an estimator."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        """Set the parameters named in `params`."""
        if unknown := params.keys() - self.get_params().keys():
            raise ValueError(f"Invalid parameter {min(unknown)!r} for {type(self).__name__}")
        vars(self).update(params)
        return self

    def get_metadata_routing(self) -> Any:
        """Return the metadata, such as `sample_weight`, that each method accepts."""
        from sklearn.utils.metadata_routing import MetadataRequest

        if hasattr(self, "_metadata_request"):
            return self._metadata_request
        request = MetadataRequest(owner=type(self).__name__)
        for name in ("fit", "partial_fit", "score"):
            method = getattr(self, name, None)
            parameters = inspect.signature(method).parameters if method else {}
            for metadata in {"sample_weight", "classes"}.intersection(parameters):
                getattr(request, name).add_request(param=metadata, alias=None)
        return request

    def set_fit_request(self, **aliases: bool | str | None) -> Self:
        """Ask scikit-learn to route metadata to `fit`. `aliases` is as in `sample_weight=True`."""
        return self._set_request("fit", aliases)

    def set_partial_fit_request(self, **aliases: bool | str | None) -> Self:
        """Ask scikit-learn to route the metadata in `aliases` to `partial_fit`."""
        return self._set_request("partial_fit", aliases)

    def set_score_request(self, **aliases: bool | str | None) -> Self:
        """Ask scikit-learn to route the metadata in `aliases` to `score`."""
        return self._set_request("score", aliases)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the parameters and the fitted state to `path`, as a zip of arrays and JSON."""
        arrays: dict[str, Any] = {}

        def encode_value(value: object) -> object:
            if isinstance(value, np.generic):
                return value.item()
            if isinstance(value, (set, frozenset)):
                return sorted(value)
            if not hasattr(value, "__array__"):
                raise ModelError(f"cannot save {value!r}: only data is saved, never code")
            array = np.asarray(value)
            if array.dtype == object:
                return {"__objects__": array.tolist()}
            arrays[name := f"array{len(arrays)}"] = array
            return {"__array__": name}

        saved = {"format": _FILE_FORMAT, "class": type(self).__name__, "state": self._serialize()}
        arrays["json"] = np.frombuffer(json.dumps(saved, default=encode_value).encode(), np.uint8)
        with open_atomic(path) as file:
            np.savez(file, **arrays)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read an estimator of this class that `save` wrote to `path`."""
        from zipfile import BadZipFile

        def decode_value(value: dict[str, Any]) -> object:
            if "__objects__" in value:
                return np.array(value["__objects__"], object)
            return arrays[value["__array__"]] if "__array__" in value else value

        try:
            with open(path, "rb") as file, np.load(file, allow_pickle=False) as arrays:
                saved = json.loads(arrays["json"].tobytes(), object_hook=decode_value)
        except (ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
            raise ModelError(f"{path} is not a saved spamnb estimator") from error
        if saved["format"] > _FILE_FORMAT:
            raise ModelError(f"{path} was saved by a newer spamnb")
        if saved["class"] != cls.__name__:
            raise ModelError(f"{path} holds a {saved['class']}, not a {cls.__name__}")
        estimator = cls()
        estimator._deserialize(saved["state"])
        return estimator

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        changed = [
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(defaults[name].default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, self._FITTED_ATTRIBUTE)

    def _set_request(self, method: str, aliases: dict[str, bool | str | None]) -> Self:
        # scikit-learn's `clone` copies the attribute of this name.
        self._metadata_request: Any = self.get_metadata_routing()
        for metadata, alias in aliases.items():
            getattr(self._metadata_request, method).add_request(param=metadata, alias=alias)
        return self

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            error_class = get_sklearn_exception(NotFittedError, "NotFittedError")
            raise error_class(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _reset_fit(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)

    def _serialize(self) -> dict[str, Any]:
        fields = self._STORED_FIELDS.items()
        fitted = {key: getattr(self, name) for key, name in fields if hasattr(self, name)}
        return self.get_params() | fitted

    def _deserialize(self, stored: dict[str, Any]) -> None:
        self.set_params(**{name: stored[name] for name in self.get_params() if name in stored})
        vars(self).update(deserialize_fields(stored, self._STORED_FIELDS))
