"""Where released pickles look for these two classes. Moving or renaming this module would make them unreadable."""

from .._results import Comparison, OperatingPoint

__all__ = ["Comparison", "OperatingPoint"]
