"""Numbers labels that may be nearly as many as the rows."""

from ..view import Array, View
from .labels import distinct, encode
from .launching import Gpu


def number_labels(gpu: Gpu, labels: View) -> tuple[View, Array]:
    """See `Backend.number_labels`. A sort is quick here, so the labels come in order."""
    classes = distinct(gpu, labels)
    return encode(gpu, labels, classes), classes
