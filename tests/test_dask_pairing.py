"""The rows of a call's Dask columns stay paired, or the call is refused. The work that makes them is not repeated."""

import os
import subprocess
import sys
from collections import Counter
from functools import partial

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sklearn.metrics

import fastmetrics as fm

from .clusters import local_client

ROWS = 400
UNPAIRED = "cannot be paired"


@pytest.fixture(autouse=True)
def on_threads():
    with dask.config.set(scheduler="threads", num_workers=3):
        yield


@pytest.fixture(scope="module")
def client():
    with local_client(processes=False, threads_per_worker=2) as client:
        yield client


def tables():
    """Two tables of the same ids in different orders. Once they are joined, p equals y."""
    rng = np.random.default_rng(0)
    left = pd.DataFrame(
        {"id": range(ROWS), "y": rng.random(ROWS), "w": rng.random(ROWS), "k": rng.integers(5, size=ROWS)}
    )
    right = left[["id", "y"]].rename(columns={"y": "p"}).assign(noise=rng.normal(size=ROWS))
    return left, right.sample(frac=1, random_state=0).reset_index(drop=True)


def joined():
    return pd.merge(*tables(), on="id")


def merged(**options):
    left, right = (dd.from_pandas(table, npartitions=3) for table in tables())
    return left.merge(right, on="id", **options)


SHUFFLED = {
    "merge": merged,
    "merge by tasks": lambda: merged(shuffle_method="tasks"),
    "broadcast": lambda: merged(broadcast=True),
    "shuffle": lambda: dd.from_pandas(joined(), npartitions=3).shuffle("k"),
    "set_index": lambda: dd.from_pandas(joined(), npartitions=3).set_index(dd.from_pandas(joined().k.rename("i"), 3)),
    "sort_values": lambda: dd.from_pandas(joined(), npartitions=3).sort_values("k"),
}


def assert_perfect_or_refused(frame):
    assert fm.r2_score(frame.y, frame.p) == 1
    assert fm.roc_auc_score(frame.y > 0.5, 2 * frame.p, sample_weight=frame.w + 1) == pytest.approx(1, abs=1e-14)
    table = fm.RegressionEvaluator([fm.max_error]).evaluate_by(frame.y + frame.k, frame.p, groups={"k": frame.k})
    np.testing.assert_allclose(table["max_error"], table["k"], atol=1e-15)
    with pytest.raises(ValueError, match=UNPAIRED):
        fm.r2_score(frame.y.values, frame.p.values)
    kept = frame.persist()
    assert (
        fm.r2_score(kept.y.compute(), kept.p.values)
        == fm.r2_score(kept.y, 1 * kept.p)
        == fm.r2_score(kept.y, kept.p.values)
        == 1
    )


@pytest.mark.parametrize("shuffle", SHUFFLED)
def test_perfect_predictions_on_threads(shuffle):
    assert_perfect_or_refused(SHUFFLED[shuffle]())


@pytest.mark.parametrize("shuffle", ["merge", "set_index"])
def test_perfect_predictions_on_a_cluster(client, shuffle):
    with dask.config.set(scheduler=client):
        assert_perfect_or_refused(SHUFFLED[shuffle]())


#: Ways to take the target and the predictions from a frame that Dask's optimiser treats differently.
SPELLINGS = {
    "filters of columns": lambda frame: (frame.y[frame.k > 1], frame.p[frame.k > 1]),
    "a filter of each kind": lambda frame: (frame[frame.k > 1].y, frame.p[frame.k > 1]),
    "a filter that keeps all": lambda frame: (frame[frame.k >= 0].y, frame.p),
    "assigned": lambda frame: (frame.y, frame.assign(q=frame.p * frame.w / frame.w).q),
    "renamed": lambda frame: (frame.rename(columns={"y": "z"}).z, frame[["p", "w"]].p),
    "with a scalar": lambda frame: (frame.y, frame.p + 0 * frame.w.max()),
    "predicted": lambda frame: (frame.y, frame[["p", "w"]].map_partitions(lambda part: part.p)),
    "matrices": lambda frame: (frame[["y", "w"]], frame[["p", "w"]]),
    "reset": lambda frame: (frame.y.reset_index(drop=True), frame.p),
    "cleaned": lambda frame: (frame.y.fillna(0).astype(float).dropna(), frame.p.clip(0, 1).ffill().where(frame.w > 0)),
    "accumulated": lambda frame: (frame.y, frame.p + 0 * frame.w.cumsum() + 0 * frame.w.shift().fillna(0)),
    "one array": lambda frame: ((array := frame[["y", "p"]].values)[:, 0], array[:, 1]),
    "persisted whole": lambda frame: ((kept := frame.persist()).y.values, kept.p.to_dask_array(lengths=True)),
}


@pytest.mark.parametrize("shuffle", ["merge", "set_index"])
@pytest.mark.parametrize("spelling", SPELLINGS.values(), ids=SPELLINGS)
def test_any_spelling_of_the_columns(shuffle, spelling):
    assert fm.mean_absolute_error(*spelling(SHUFFLED[shuffle]())) < 1e-15


MADE_APART = {
    "values": lambda frame: (frame.y.values, frame.p.values),
    "with lengths": lambda frame: (frame.y.to_dask_array(lengths=True), frame.p.to_dask_array(lengths=True)),
    "one of each": lambda frame: (frame.y, frame.p.values),
    "predicted": lambda frame: (frame.y, frame[["p"]].map_partitions(lambda part: part.p.to_numpy())),
    "back from an array": lambda frame: (dd.from_dask_array(frame.y.values), frame.p),
    "delayed": lambda frame: (dd.from_delayed(frame.y.to_delayed(), meta=("y", float)), frame.p),
    "computed": lambda frame: (frame.y.compute(), frame.p),
    "one persisted": lambda frame: (frame.y.persist(), frame.p),
    "both persisted": lambda frame: (frame.y.persist(), frame.p.persist()),
    "persisted together": lambda frame: dask.persist(frame.y, frame.p),
    "persisted, in one partition": lambda frame: [
        column.repartition(npartitions=1).reset_index(drop=True).persist() for column in (frame.y, frame.p)
    ],
    "computed and persisted": lambda frame: (frame.y.compute(), frame.p.persist()),
    "persisted, and an array": lambda frame: (frame.y.persist(), frame.p.persist().values),
    "counted anew": lambda frame: [dd.from_dask_array(frame[name].to_dask_array(lengths=True)) for name in "yp"],
    "repartitioned": lambda frame: (frame.y, frame.p.repartition(npartitions=1)),
}


@pytest.mark.parametrize("shuffle", ["merge", "set_index"])
@pytest.mark.parametrize("spelling", MADE_APART.values(), ids=MADE_APART)
def test_columns_that_were_made_apart_are_refused(shuffle, spelling):
    with pytest.raises(ValueError, match=UNPAIRED):
        fm.r2_score(*spelling(SHUFFLED[shuffle]()))


def test_weights_and_keys_that_were_made_apart_are_refused():
    frame = merged()
    with pytest.raises(ValueError, match=UNPAIRED):
        fm.r2_score(frame.y, frame.p, sample_weight=frame.w.values)
    for keys in (frame.k.values, joined().k, {"k": frame.k, "id": frame.id.values}):
        with pytest.raises(ValueError, match=UNPAIRED):
            fm.RegressionEvaluator().evaluate_by(frame.y, frame.p, groups=keys)


@pytest.mark.parametrize("partitions", [(1, 1), (2, 2), (2, 3)])
def test_an_index_in_another_order_is_refused(partitions):
    table = joined()
    true, predicted = dd.from_pandas(table.y, partitions[0]), dd.from_pandas(table.p[::-1], partitions[1], sort=False)
    with pytest.raises(ValueError, match="indexes differ"):
        fm.r2_score(true, predicted)
    by_position = fm.r2_score(true.to_dask_array(), predicted.to_dask_array())
    assert by_position == pytest.approx(fm.r2_score(table.y, table.p[::-1].to_numpy()))


def test_a_function_that_reorders_one_column_is_refused():
    frame = dd.from_pandas(joined(), 2)
    with pytest.raises(ValueError, match="same index labels in different orders"):
        fm.r2_score(frame.y, frame.p.map_partitions(pd.Series.sort_values))


@pytest.mark.parametrize("form", [pd.Series, np.asarray, list, lambda y: da.from_array(y.to_numpy(), 2)])
def test_rows_that_from_pandas_sorted(form):
    table = pd.DataFrame({"y": [1.0, 2, 3, 4], "p": [1.0, 2, 3, 4]}, index=[3, 2, 1, 0])
    for frame in (dd.from_pandas(table, 2), dd.from_pandas(table, 2).persist()):
        with pytest.raises(ValueError, match=UNPAIRED):
            fm.mean_absolute_error(form(table.y), frame.p)
        assert fm.mean_absolute_error(table.y.sort_index(), frame.p) == 0
    assert fm.mean_absolute_error(form(table.y), dd.from_pandas(table, 2, sort=False).p) == 0


def test_an_index_without_ties_proves_the_order():
    left, right = (dd.from_pandas(table[::-1], 4, sort=False).set_index("id") for table in tables())
    assert fm.r2_score(left.y, right.p) == fm.r2_score(left.y.persist(), right.p.persist()) == 1
    assert fm.r2_score(joined().y, right.p) == 1
    for true in (joined().y.to_numpy(), joined().y.set_axis(range(1, ROWS + 1))):
        with pytest.raises(ValueError, match=UNPAIRED):
            fm.r2_score(true, right.p)


def test_an_index_of_text_proves_the_order():
    table = joined().set_axis([f"row {number:03}" for number in range(ROWS)])
    assert fm.r2_score(table.y, dd.from_pandas(table[::-1], 3).p) == 1


def test_files_are_read_in_their_order(tmp_path):
    table = joined()
    table.to_csv(tmp_path / "rows.csv")
    table.to_parquet(tmp_path / "rows.parquet")
    for frame in (dd.read_csv(tmp_path / "rows.csv", blocksize=9000), dd.read_parquet(tmp_path / "rows.parquet")):
        assert fm.max_error(table.y.to_numpy(), frame.p) < 1e-15
        assert fm.max_error(frame.y, frame.p.values) == 0


def test_columns_in_another_order_are_refused():
    frame = dd.from_pandas(joined(), 2)
    with pytest.raises(ValueError, match="same column labels in different orders"):
        fm.r2_score(frame[["y", "w"]], frame[["w", "y"]])


def test_indexing_an_array_is_no_shuffle():
    values, order = joined().y.to_numpy(), np.random.default_rng(0).permutation(ROWS)
    assert fm.r2_score(values[order], da.from_array(values, 50)[order]) == 1


def test_frames_that_are_filtered_apart_are_paired_by_position():
    table = joined()
    frame = dd.from_pandas(table, npartitions=8)
    expected = sklearn.metrics.r2_score(table.y[:300], table.p[100:])
    assert fm.r2_score(frame[frame.id < 300].y, frame[frame.id >= 100].p) == pytest.approx(expected)
    for each in (frame, merged()):
        with pytest.raises(ValueError, match="y_true has 300 rows and y_pred has 400"):
            fm.r2_score(each[each.id < 300].y, each.p)


def test_files_that_dask_reads_in_different_numbers_of_partitions(tmp_path):
    table = joined()
    dd.from_pandas(table, npartitions=8).to_parquet(tmp_path / "wide", write_index=False)
    dd.from_pandas(table[["p"]], npartitions=8).to_parquet(tmp_path / "narrow", write_index=False)
    wide, narrow = dd.read_parquet(tmp_path / "wide"), dd.read_parquet(tmp_path / "narrow")
    assert wide.y.optimize().npartitions != narrow.p.optimize().npartitions
    assert fm.r2_score(wide.y, narrow.p) == fm.r2_score(narrow.p, wide.y) == fm.r2_score(wide.y, wide.p) == 1


def test_chunks_that_are_stated_wrongly():
    values = da.arange(8.0, chunks=4)
    with pytest.raises(ValueError, match="has 8 rows, where 4 were expected"):
        fm.r2_score(values, values.map_blocks(np.repeat, 2, dtype=float))


def random_step(rng, number):
    """One step: its name, and what it does to a Dask frame and to the rows of a pandas frame."""
    column, parts, share = rng.choice(["k", "id", "w"]).item(), int(rng.integers(1, 5)), rng.uniform(0.05, 0.3)
    # Each merge has a key of its own, because Dask loses rows in merging on the same one after a repartition.
    key, how = f"key{number}", rng.choice(["inner", "left"]).item()
    extra = pd.DataFrame({key: rng.integers(ROWS, size=2 * ROWS), f"extra{number}": rng.random(2 * ROWS)})

    def merged_with(other, frame):
        return frame.assign(**{key: frame.id * 7 % ROWS}).merge(other, how=how, on=key)

    def thinned(frame):
        return frame[(frame.noise.abs() > share) & (frame.id > share * ROWS)]

    def derived(frame):
        return frame.assign(p=frame.p + share * frame.noise)

    steps = [
        ("merge", partial(merged_with, dd.from_pandas(extra, parts)), partial(merged_with, extra)),
        ("shuffle", lambda frame: frame.shuffle(column), None),
        ("sort", lambda frame: frame.sort_values(column), None),
        ("sort", lambda frame: frame.set_index(column, drop=False).reset_index(drop=True), None),
        ("repartition", lambda frame: frame.repartition(npartitions=parts), None),
        ("filter", thinned, thinned),
        ("assign", derived, derived),
    ]
    return steps[rng.integers(len(steps))]


def assert_chain_like_pandas(seed, on_cluster=False):
    rng = np.random.default_rng(seed)
    frame, table, name = merged(), joined(), None
    for number in range(rng.integers(1, 5)):
        if on_cluster and name == "sort":
            frame = (
                frame.optimize()
            )  # on Python 3.11, Dask deadlocks with a LocalCluster if a later step plans the sort
        name, on_dask, on_pandas = random_step(rng, number)
        frame, table = on_dask(frame), on_pandas(table) if on_pandas else table
    expected = sklearn.metrics.r2_score(table.y, table.p + table.noise / 9, sample_weight=table.w)
    assert fm.r2_score(frame.y, frame.p + frame.noise / 9, sample_weight=frame.w) == pytest.approx(expected, 1e-12)
    ours = fm.BinaryEvaluator([fm.roc_auc_score]).evaluate_by(frame.y > 0.5, frame.p + frame.noise, groups=frame.k)
    theirs = [sklearn.metrics.roc_auc_score(own.y > 0.5, own.p + own.noise) for _, own in table.groupby("k")]
    np.testing.assert_allclose(ours["roc_auc_score"], theirs, 1e-12)


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.thorough) for seed in (2, 3))])
def test_random_chains_on_threads(seed):
    assert_chain_like_pandas(seed)


@pytest.mark.parametrize("seed", range(8, 10))
@pytest.mark.thorough
def test_random_chains_on_a_cluster(client, seed):
    with dask.config.set(scheduler=client):
        assert_chain_like_pandas(seed, on_cluster=True)


MADE = []


def counted(part):
    MADE.append(int(part.id.iloc[0]))
    return part


@pytest.mark.parametrize(
    ("call", "runs"),
    [
        (lambda f: fm.mean_squared_error(f.y, f.p), 1),
        (lambda f: fm.r2_score(f.y, f.p, sample_weight=f.w), 1),
        (lambda f: fm.f1_score(f.y > 0.5, f.p > 0.4), 1),
        (lambda f: fm.log_loss(f.y > 0.5, f.p), 1),
        (lambda f: fm.expected_calibration_error(f.y > 0.5, f.p), 1),
        (lambda f: fm.RegressionEvaluator().evaluate_by(f.y, f.p, groups=f[["k", "id"]]), 1),
        (lambda f: fm.roc_auc_score(f.y > 0.5, f.p), 2),
        (lambda f: fm.average_precision_score(f.y > 0.5, f.p, sample_weight=f.w), 2),
        (lambda f: fm.group_roc_auc_score(f.y > 0.5, f.p, f.k), 2),
        (lambda f: fm.BinaryEvaluator().evaluate(f.y > 0.5, f.p, f.w), 2),
        (lambda f: fm.BinaryEvaluator().evaluate_by(f.y > 0.5, f.p, groups=f.k), 2),
    ],
)
def test_how_often_the_upstream_work_runs(call, runs):
    frame = dd.from_pandas(joined(), npartitions=4).map_partitions(counted, meta=joined()[:0])
    MADE.clear()
    call(frame.shuffle("k"))
    assert Counter(MADE) == dict.fromkeys(range(0, ROWS, 100), runs)


def test_query_planning_of_arrays_is_refused_by_name():
    code = "import dask.array as da, fastmetrics as fm; fm.mean_squared_error(da.ones(4), da.ones(4))"
    environment = os.environ | {"DASK_ARRAY__QUERY_PLANNING": "True"}
    ended = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=False)
    assert "ValueError: Dask arrays are not supported with array.query-planning on" in ended.stderr
