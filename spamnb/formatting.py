"""Text formats that the commands, the source statistics and the report share."""

from collections.abc import Mapping

# With more classes than this, per-class output does not fit on one line.
MAX_LISTED_CLASSES = 8


def format_counts(counts: Mapping[str, int]) -> str:
    """Return `counts` as a list such as `1,200 ham, 300 spam`."""
    return ", ".join(f"{count:,} {label}" for label, count in counts.items())


def format_class_sizes(class_sizes: Mapping[str, int]) -> str:
    """Return `format_counts(class_sizes)`, or only the totals if there are many classes."""
    if len(class_sizes) <= MAX_LISTED_CLASSES:
        return format_counts(class_sizes)
    return f"{sum(class_sizes.values()):,} in {len(class_sizes):,} classes"


def format_settings(settings: Mapping[str, object]) -> str:
    """Return the `settings` that are not None, as in `algorithm default, alpha 0.75`."""
    return ", ".join(f"{name} {value}" for name, value in settings.items() if value is not None)
