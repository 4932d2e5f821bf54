"""`metric_collection` on its own, as a module and as a ``torchmetrics.MetricCollection``."""

import copy
import io
import pickle
import subprocess
import sys
from functools import partial
from math import isnan, nan
from pathlib import Path
from unittest import mock

import pytest
import torch
import torchmetrics

import fastmetrics as fm
from fastmetrics.integrations import metric_collection

from ..cuda.devices import activated
from ..cuda.emulator.machine import MACHINE

TARGET, PREDS = torch.tensor([0, 0, 1, 1, 0, 1]), torch.tensor([0.1, 0.6, 0.4, 0.9, 0.2, 0.7])
EVALUATOR = fm.BinaryEvaluator({"auc": fm.roc_auc_score, "matrix": fm.confusion_matrix})


def floats(values):
    return {name: value.item() for name, value in values.items()}


def expected(rows=slice(None), prefix="", **options):
    return EVALUATOR.evaluate(TARGET[rows], PREDS[rows], **options).flatten(prefix)


def assert_blank(metrics):
    with pytest.warns(fm.UndefinedMetricWarning, match="No row counts") as caught:
        values = metrics.compute()
    assert len(caught) == 1 and list(values) == list(metrics) and all(value.isnan() for value in values.values())


def half_fed():
    module = torch.nn.ModuleDict({"layer": torch.nn.Linear(1, 1), "metrics": metric_collection(EVALUATOR)})
    module.metrics.update(PREDS[:3], TARGET[:3])
    return module


def finished(module):
    module.metrics.update(PREDS[3:], TARGET[3:])
    assert module.metrics["matrix/0/0"].compute() == module.metrics.compute()["matrix/0/0"]
    return floats(module.metrics.compute())


def test_a_call_gives_the_batchs_values_and_adds_it():
    metrics = metric_collection(EVALUATOR, prefix="val/")
    assert isinstance(metrics, torchmetrics.MetricCollection) and list(metrics) == list(expected(prefix="val/"))
    for rows, so_far in [(slice(3), slice(3)), (slice(3, 6), slice(6))]:
        assert floats(metrics(PREDS[rows], TARGET[rows])) == expected(rows, "val/")
        assert floats(metrics.compute()) == expected(so_far, "val/")
    metrics.reset()
    assert_blank(metrics)
    weights = torch.arange(6.0)
    assert floats(metrics(preds=PREDS, target=TARGET, sample_weight=weights)) == floats(metrics.compute())
    assert floats(metrics.compute()) == expected(prefix="val/", sample_weight=weights)


def test_clones_and_the_evaluator_are_independent():
    first = half_fed().metrics
    clone, sibling = first.clone(prefix="b/"), metric_collection(EVALUATOR)
    clone.update(PREDS[3:], TARGET[3:])
    assert floats(first.compute()) == expected(slice(3))
    first.reset()
    assert floats(clone.compute()) == expected(prefix="b/")
    assert_blank(sibling)
    with pytest.raises(ValueError, match="No row counts"):
        EVALUATOR.compute()


def saved_and_loaded(value, **options):
    torch.save(value, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), **options)


@pytest.mark.parametrize(
    "copied",
    [copy.deepcopy, lambda module: pickle.loads(pickle.dumps(module)), partial(saved_and_loaded, weights_only=False)],
)
def test_a_copy_of_the_module_has_a_state_of_its_own(copied):
    module = half_fed()
    assert finished(copied(module)) == expected()
    assert floats(module.metrics.compute()) == expected(slice(3))


def test_batches_are_in_a_checkpoint_only_if_persistent():
    module, other = half_fed(), half_fed()
    assert list(module.state_dict()) == ["layer.weight", "layer.bias"]
    module.metrics.persistent(True)
    finished(other)
    other.load_state_dict(saved_and_loaded(module.state_dict(), weights_only=True))
    assert floats(other.metrics.compute()) == expected(slice(3))
    assert finished(other) == expected()


@pytest.mark.parametrize("change", [torch.Tensor.detach, torch.Tensor.clone, torch.Tensor.half, torch.Tensor.bfloat16])
def test_the_persistent_state_is_a_tensor(change):
    module, other = half_fed(), half_fed()
    module.metrics.persistent(True)
    finished(other)
    other.load_state_dict({name: change(value) for name, value in module.state_dict().items()})
    assert finished(other) == expected()


def test_a_damaged_checkpoint_is_refused_and_runs_no_code():
    metrics = half_fed().metrics
    for content in (b"\x00" * 9, pickle.dumps(print)):
        with pytest.raises(ValueError, match="damaged"):
            metrics.load_state_dict({"evaluator": torch.tensor(list(content), dtype=torch.uint8)})
    assert floats(metrics.compute()) == expected(slice(3))


def test_what_the_last_release_saved_still_opens():
    """The fixtures are `half_fed` with ``persistent(True)``, as a ``state_dict`` and as a whole module."""
    folder, module = Path(__file__).parent / "saved", half_fed()
    finished(module)
    module.load_state_dict(torch.load(folder / "state-dict.pt", weights_only=True))
    assert finished(module) == expected()
    module = torch.load(folder / "module.pt", weights_only=False)
    assert finished(module) == expected()
    module.metrics.reset()
    assert_blank(module.metrics)


def test_each_member_computes_and_resets_in_turn():
    metrics = metric_collection(EVALUATOR)
    for rows in (slice(3), slice(3, 6)):
        metrics.update(PREDS[rows], TARGET[rows])
        found = {}
        for name, member in metrics.items():
            assert member.update_called
            found[name] = member.compute().item()
            member.reset()
            assert not member.update_called
        assert found == expected(rows)
    assert_blank(metrics)


def test_a_value_that_is_left_over_does_not_outlast_the_next_batch():
    metrics = half_fed().metrics
    metrics["auc"].compute()
    metrics["auc"].reset()
    metrics.update(PREDS[3:], TARGET[3:])
    assert metrics["matrix/1/1"].compute() == expected(slice(3, 6))["matrix/1/1"]


def test_a_nan_prediction_gives_nan_until_a_reset():
    metrics = half_fed().metrics.clone()
    metrics.update(PREDS * torch.nan, TARGET)
    with pytest.warns(fm.UndefinedMetricWarning, match="6 predictions were NaN") as caught:
        values = metrics.compute()
    assert len(caught) == 1 and list(values) == list(expected()) and all(value.isnan() for value in values.values())
    metrics.reset()
    assert floats(metrics(PREDS, TARGET)) == expected()


def test_an_undefined_metric_is_nan_beside_the_others():
    point = partial(fm.operating_point, min_specificity=1)
    metrics = metric_collection(fm.BinaryEvaluator({"point": point, "auc": fm.roc_auc_score}))
    names = list(metrics)
    for give in (lambda: metrics(1 - PREDS, TARGET), metrics.compute):
        with pytest.warns(fm.UndefinedMetricWarning, match="No threshold meets min_specificity") as caught:
            values = floats(give())
        assert len(caught) == 1 and list(values) == names
        assert values.pop("auc") == pytest.approx(1 - expected()["auc"]) and all(map(isnan, values.values()))


def test_a_curve_that_is_undefined_ends_nothing():
    metrics = metric_collection(fm.BinaryEvaluator([fm.det_curve, fm.accuracy_score]))
    with pytest.warns(fm.UndefinedMetricWarning, match="DET curve"):
        assert floats(metrics(PREDS, 0 * TARGET)) == {"accuracy_score": 0.5}


def test_an_output_without_rows_is_nan_alone():
    errors = {"mae": partial(fm.mean_absolute_error, multioutput="raw_values")}
    metrics = metric_collection(fm.RegressionEvaluator(errors, ignore_index=nan))
    preds = torch.ones(2, 2)
    metrics.update(preds, preds * nan)
    with pytest.warns(fm.UndefinedMetricWarning):
        of_batch, overall = metrics(preds, torch.tensor([[2, nan], [4, nan]])), metrics.compute()
    assert floats(of_batch) == pytest.approx({"mae/0": 2, "mae/1": nan}, nan_ok=True)
    assert floats(overall) == pytest.approx({"mae/0": 2, "mae/1": nan}, nan_ok=True)


def test_a_change_of_dtype_rounds_nothing():
    assert finished(half_fed().half().to(torch.bfloat16).to("cpu")) == expected()


def test_values_are_on_the_modules_device():
    assert {value.device.type for value in half_fed().to("meta").metrics.compute().values()} == {"meta"}


def test_the_state_leaves_a_device_with_its_module():
    module = half_fed()
    with activated("emulated-torch"):
        on_device = [tensor[3:].to("cuda") for tensor in (PREDS, TARGET)]
        with pytest.raises(RuntimeError, match="where its first batch was"):
            module.metrics.update(*on_device)
    module.to("meta")  # which stands for a GPU, since a module cannot move to the emulator
    module.metrics.persistent(True)
    with activated("emulated-torch"):
        module.metrics.update(*on_device)
        saved = module.state_dict()["metrics.evaluator"]
    restored = metric_collection(EVALUATOR)
    restored.load_state_dict({"evaluator": saved})
    assert floats(restored.compute()) == expected()


def test_update_never_waits_for_a_gpu():
    metrics, batches = metric_collection(EVALUATOR), 200
    with activated("emulated-torch"):
        preds, target = PREDS.to("cuda"), TARGET.to("cuda")
        record = MACHINE.new_record()
        for _ in range(batches):
            metrics.update(preds, target)
            for member in metrics.values():
                member._apply(lambda tensor: tensor)  # Lightning moves each member to its own device at every step
        assert (record.waits, record.bytes_to_host) == (0, 0)
        assert metrics.compute()["matrix/1/1"] == batches * expected()["matrix/1/1"]
        assert record.waits > 0


def test_the_members_compute_once():
    metrics = half_fed().metrics
    with mock.patch.object(fm.Evaluator, "compute", autospec=True, side_effect=fm.Evaluator.compute) as compute:
        assert {name: member.compute().item() for name, member in metrics.items()} == expected(slice(3))
    assert compute.call_count == 1


def test_the_names_are_known_before_the_first_batch():
    metrics = {"auc": fm.roc_auc_interval, "point": fm.operating_point, "ratios": fm.class_likelihood_ratios}
    evaluator = fm.BinaryEvaluator(metrics | {"roc": fm.roc_curve, "f.1": partial(fm.f1_score, average=None)})
    assert list(metric_collection(evaluator)) == list(evaluator.evaluate(TARGET, PREDS).flatten())


def test_names_that_only_a_batch_can_tell():
    evaluator = fm.BinaryEvaluator({"report": partial(fm.classification_report, output_dict=True)})
    metrics = metric_collection(evaluator)
    metrics.update(PREDS[:1], TARGET[:1])
    assert list(metrics) == list(evaluator.evaluate(TARGET, PREDS).flatten())


def test_a_batch_in_which_no_row_counts_has_no_values():
    metrics = metric_collection(fm.BinaryEvaluator([fm.accuracy_score], ignore_index=-100))
    assert metrics(PREDS, torch.full((6,), -100))["accuracy_score"].isnan()
    assert metrics(PREDS[:0], TARGET[:0])["accuracy_score"].isnan()
    assert floats(metrics(PREDS, TARGET)) == floats(metrics.compute()) == {"accuracy_score": 4 / 6}


def test_a_bad_batch_is_refused_and_loses_nothing():
    module = half_fed()
    for add in (module.metrics, module.metrics.update):
        with pytest.raises(ValueError, match="y_true must hold whole numbers"):
            add(TARGET, PREDS)
    assert finished(module) == expected()


def test_what_would_count_a_batch_twice_or_never_is_refused():
    metrics = metric_collection(EVALUATOR)
    for add in (metrics["auc"], metrics["auc"].update, torchmetrics.MetricCollection([metrics.clone()]).update):
        with pytest.raises(TypeError, match="shares its state"):
            add(PREDS, TARGET)
    with pytest.raises(TypeError, match="only its evaluator's metrics"):
        metrics.add_metrics(torchmetrics.MeanMetric())
    with pytest.raises(TypeError, match="only curves or text"):
        metric_collection(fm.BinaryEvaluator([fm.roc_curve]))


def test_no_framework_is_imported_until_it_is_used():
    libraries = {"accelerate", "lightgbm", "lightning", "torch", "torchmetrics", "transformers", "xgboost"}
    program = f"import sys, fastmetrics.integrations; sys.exit(sorted({libraries} & sys.modules.keys()) or None)"
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("average", ["macro", "binary", None])
def test_support_is_a_member_only_without_an_average(average):
    evaluator = fm.BinaryEvaluator({"all": partial(fm.precision_recall_fscore_support, average=average)})
    metrics = metric_collection(evaluator)
    assert any("support" in name for name in metrics) == (average is None)
    assert floats(metrics(PREDS, TARGET)) == evaluator.evaluate(TARGET, PREDS).flatten()
