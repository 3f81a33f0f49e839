"""Keeps CI short: of a table of cases it runs a few, and `pytest -m slow` the rest."""

import pytest


def names(cases, *quick):
    """The names of `cases` as parameters, all but `quick` marked as slow."""
    assert set(quick) <= set(cases)
    return [name if name in quick else pytest.param(name, marks=pytest.mark.slow) for name in cases]
