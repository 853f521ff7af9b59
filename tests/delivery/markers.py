"""Keep one case of an expensive parametrized test in the quick test run."""

import pytest


def mark_slow_except_first(first_value, *other_values):
    return [first_value, *(pytest.param(value, marks=pytest.mark.slow) for value in other_values)]
