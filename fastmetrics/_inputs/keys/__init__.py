"""The keys of groups and queries: reading them as codes, keeping them, and uniting those of several batches."""

from .keys import Keys
from .numbering import pair_codes
from .reading import Coded, named_columns, read_keys
from .uniting import require_compatible, union

__all__ = ["Coded", "Keys", "named_columns", "pair_codes", "read_keys", "require_compatible", "union"]
