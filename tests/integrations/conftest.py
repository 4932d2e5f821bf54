"""These tests run the real libraries, whose warnings about their own affairs are no concern of ours."""

from pathlib import Path

import pytest

THEIR_MODULES = r"(accelerate|lightgbm|lightning|torch|torchmetrics|transformers|xgboost)(\.|$)"


def pytest_collection_modifyitems(items):
    """Our own warnings point at our caller, which may be one of those libraries, so they are named to stay errors."""
    ours = ["error::fastmetrics.UndefinedMetricWarning", "error::fastmetrics.FallbackWarning"]
    for item in items:
        if item.path.parent == Path(__file__).parent:
            for rule in [f"ignore:::{THEIR_MODULES}", *ours]:
                item.add_marker(pytest.mark.filterwarnings(rule))
