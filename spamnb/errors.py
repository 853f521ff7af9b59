"""The exceptions that a user can cause, and the default handler for warnings."""


class SpamnbError(Exception):
    """Base class of every exception that spamnb raises for bad input or a bad model."""


class SourceError(SpamnbError):
    """A source is missing, malformed, ambiguous or over a limit."""


class ModelError(SpamnbError):
    """A model file cannot be read or written."""


class NoModelError(ModelError):
    """No model has been trained at this path."""


class CorruptModelError(ModelError):
    """A model's contents are inconsistent. `translate_database_errors` adds the model's path."""


class UsageError(SpamnbError, ValueError):
    """The arguments contradict each other, the data or the model."""


def log_warning(warning: str) -> None:
    """Send `warning` to the logger `spamnb`."""
    import logging

    logging.getLogger("spamnb").warning(warning)
