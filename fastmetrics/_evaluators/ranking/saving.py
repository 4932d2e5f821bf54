"""A ranking evaluator's state as Python builtins. The stored fields are part of the format of `_evaluators.saving`."""

from ..._backends.cpu.backend import CPU
from ..._backends.view import View
from ..._keys import Keys
from ..._queries.joining import joined
from ..._queries.needs import Needs
from ..._queries.rows import Keyed, QueryRows
from ..._queries.totals import Totals, merged
from ..packing import Saved, packed, unpacked
from .state import RankingState


def _saved_keyed(keyed: Keyed | None) -> Saved | None:
    return None if keyed is None else {"codes": packed(keyed.codes), "keys": keyed.keys.saved()}


def _loaded_keyed(saved: Saved | None) -> Keyed | None:
    return None if saved is None else Keyed(unpacked(saved["codes"]), Keys.from_saved(saved["keys"]))


def _saved_rows(rows: QueryRows) -> Saved:
    return {
        "relevance": packed(rows.relevance.data),
        "scores": packed(rows.scores.data),
        "queries": _saved_keyed(rows.queries),
        "groups": _saved_keyed(rows.groups),
        "weights": packed(rows.weights),
    }


def _loaded_rows(saved: Saved) -> QueryRows:
    return QueryRows(
        View(unpacked(saved["relevance"]), "y_true", CPU),
        View(unpacked(saved["scores"]), "y_pred", CPU),
        _loaded_keyed(saved["queries"]),
        _loaded_keyed(saved["groups"]),
        unpacked(saved["weights"]),
    )


def _saved_totals(totals: Totals) -> Saved:
    return {"sums": packed(totals.sums), "keys": None if totals.keys is None else totals.keys.saved()}


def _loaded_totals(saved: Saved, needs: Needs) -> Totals:
    return Totals(needs, unpacked(saved["sums"]), saved["keys"] and Keys.from_saved(saved["keys"]))


def content_of(state: RankingState) -> Saved:
    """What is stored of a state on the host."""
    return {
        "totals": _saved_totals(merged(state.totals)) if state.totals else None,
        "rows": _saved_rows(joined(state.rows)) if state.rows else None,
    }


def state_of(content: Saved, needs: Needs) -> RankingState:
    """The state that was stored by an evaluator with the same needs."""
    totals = (_loaded_totals(content["totals"], needs),) if content["totals"] else ()
    rows = (_loaded_rows(content["rows"]),) if content["rows"] else ()
    return RankingState(CPU, totals, rows, any(each.weights is not None for each in rows))
