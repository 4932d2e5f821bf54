"""Real ``transformers.Trainer`` runs on tiny random models."""

import math
from functools import partial

import numpy as np
import pytest
import torch
import torchmetrics.functional.classification as tm
import transformers
from torch.nn.utils.rnn import pad_sequence

import fastmetrics as fm
from fastmetrics.integrations import compute_metrics

from ..examples import example_with

TOKENS = {"from_logits": True, "ignore_index": -100, "class_axis": -1}
MODES = pytest.mark.parametrize(
    "mode", [{}, {"batch_eval_metrics": True}, {"eval_do_concat_batches": False}], ids=["whole", "batches", "lists"]
)
TAGS, WORDS = 5, 50_000
LENGTHS = [5, 3, 5, 7, 2, 4, 5]  # the first and the last batch have as many tokens as there are tags


def padded(rows):
    fillers = {"input_ids": 0, "attention_mask": 0, "labels": -100}
    return {name: pad_sequence([row[name] for row in rows], True, filler) for name, filler in fillers.items()}


def make_rows(words, labels):
    return [
        {"input_ids": ids, "attention_mask": torch.ones_like(ids), "labels": own}
        for ids, own in zip(words, labels, strict=True)
    ]


def make_trainer(model, rows, score, folder, **options):
    sizes = {"per_device_train_batch_size": 3, "per_device_eval_batch_size": 3}
    arguments = transformers.TrainingArguments(
        folder, use_cpu=True, disable_tqdm=True, report_to=[], **sizes, **options
    )
    return transformers.Trainer(model, arguments, padded, rows, rows, compute_metrics=score)


@MODES
def test_token_classification(mode, tmp_path):
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    model = transformers.BertForTokenClassification(transformers.BertConfig(vocab_size=20, num_labels=TAGS, **sizes))
    words = torch.randint(20, (sum(LENGTHS),))
    rows = make_rows(words.split(LENGTHS), torch.where(words % 7 == 0, -100, words % TAGS).split(LENGTHS))
    metrics = {"nll": fm.log_loss, "f1": partial(fm.f1_score, average=None, zero_division=0)}
    score = compute_metrics(fm.MulticlassEvaluator(metrics, labels=TAGS, **TOKENS))
    epochs = {"num_train_epochs": 2, "learning_rate": 0.05, "eval_strategy": "epoch", "save_strategy": "epoch"}
    trainer = make_trainer(
        model, rows, score, tmp_path, metric_for_best_model="nll", greater_is_better=False, **epochs, **mode
    )
    trainer.train()

    first, last = (entry for entry in trainer.state.log_history if "eval_nll" in entry)
    batch = padded(rows)
    output = model.eval()(**batch)
    assert trainer.state.best_metric == last["eval_nll"] == pytest.approx(output.loss.item(), 1e-6)
    assert first["eval_nll"] > last["eval_nll"]
    f1 = tm.multiclass_f1_score(output.logits.transpose(1, 2), batch["labels"], TAGS, "none", ignore_index=-100)
    assert [last[f"eval_f1/{tag}"] for tag in range(TAGS)] == pytest.approx(f1.tolist())


@MODES
def test_a_causal_language_model(mode, tmp_path):
    torch.manual_seed(0)
    config = transformers.GPT2Config(vocab_size=WORDS, n_embd=8, n_layer=1, n_head=1, initializer_range=0.5)
    model = transformers.GPT2LMHeadModel(config).eval()
    words = torch.randint(WORDS, (sum(LENGTHS),)).split(LENGTHS)
    for ids in words:  # each text goes on with words that the model ranks from first to eighth
        for place in range(1, len(ids)):
            ids[place] = model(ids[None, :place]).logits[0, -1].topk(8).indices[torch.randint(8, ())]
    rows = make_rows(words, words)
    trainer = make_trainer(model, rows, example_with("shift_labels").score, tmp_path, **mode)

    batch = padded(rows)
    output, targets = model(**batch), batch["labels"][:, 1:]
    hits = (output.logits[:, :-1].topk(5).indices == targets[..., None]).any(dim=2)[targets >= 0]
    for found in (trainer.evaluate(), trainer.predict(rows, metric_key_prefix="eval").metrics):
        assert found["eval_perplexity"] == pytest.approx(math.exp(output.loss.item()), 1e-5)
        assert 0 < found["eval_top5"] == hits.double().mean().item() < 1


def tagger(score, folder, **options):
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    model = transformers.BertForTokenClassification(transformers.BertConfig(vocab_size=20, num_labels=TAGS, **sizes))
    words = torch.randint(20, (sum(LENGTHS),))
    return make_trainer(model, make_rows(words.split(LENGTHS), (words % TAGS).split(LENGTHS)), score, folder, **options)


class Interrupting(transformers.TrainerCallback):
    """Interrupts the first evaluation in its third batch."""

    steps = 0

    def on_prediction_step(self, *args, **options):
        self.steps += 1
        if self.steps == 3:
            raise KeyboardInterrupt


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_an_interrupted_evaluation_leaves_nothing_to_the_next(is_wrapped, tmp_path):
    total = partial(fm.log_loss, normalize=False)
    score = compute_metrics(fm.MulticlassEvaluator({"total": total}, labels=TAGS, **TOKENS))

    def wrapped(eval_pred, compute_result):
        return score(eval_pred, compute_result)

    trainer = tagger(wrapped if is_wrapped else score, tmp_path, batch_eval_metrics=True)
    expected = trainer.model.eval()(**padded(trainer.eval_dataset)).loss.item() * sum(LENGTHS)
    trainer.add_callback(Interrupting())
    with pytest.raises(KeyboardInterrupt):
        trainer.evaluate()
    assert trainer.evaluate()["eval_total"] == pytest.approx(expected, 1e-5)


@MODES
def test_a_model_that_has_diverged_scores_nan(mode, tmp_path):
    trainer = tagger(compute_metrics(fm.MulticlassEvaluator([fm.f1_score], labels=TAGS, **TOKENS)), tmp_path, **mode)
    trainer.model.classifier.bias.data[0] = torch.nan
    with pytest.warns(fm.UndefinedMetricWarning, match="predictions were NaN"):
        assert math.isnan(trainer.evaluate()["eval_f1_score"])


def test_an_undefined_metric_keeps_its_names():
    metrics = {"point": partial(fm.operating_point, min_specificity=1), "auc": fm.roc_auc_score}
    score = compute_metrics(fm.BinaryEvaluator(metrics))
    defined = score((np.array([0.1, 0.9]), np.array([0, 1])))
    with pytest.warns(fm.UndefinedMetricWarning, match="No threshold meets"):
        found = score((np.array([0.9, 0.1]), np.array([0, 1])))
    assert found == pytest.approx(dict.fromkeys(defined, math.nan) | {"auc": 0}, nan_ok=True)


def accuracy(**options):
    return compute_metrics(fm.MulticlassEvaluator([fm.accuracy_score], labels=2), **options)


def test_the_first_of_several_outputs_is_scored():
    prediction = transformers.EvalPrediction((np.eye(2), np.zeros((2, 9))), np.array([0, 0]), losses=np.ones(2))
    assert accuracy()(prediction) == {"accuracy_score": 0.5}


def test_a_failed_evaluation_leaves_nothing_to_the_next():
    score = accuracy()
    assert score((np.eye(2), np.array([1, 0])), compute_result=False) == {}
    with pytest.raises(ValueError, match="declared labels"):
        score((np.eye(2), np.array([0, 7])), compute_result=False)
    assert score((np.eye(2), np.array([0, 1]))) == {"accuracy_score": 1}


def test_refusals():
    with pytest.raises(ValueError, match="one array of labels"):
        accuracy()((np.eye(2), (np.zeros(2), np.zeros(2))))
    with pytest.raises(ValueError, match=r"shift_labels needs .* \(2,\) and \(2, 2\)"):
        accuracy(shift_labels=True)((np.eye(2), np.zeros(2)))
    with pytest.raises(TypeError, match="shift_labels must be"):
        accuracy(shift_labels="yes")
    with pytest.raises(TypeError, match="evaluator must be"):
        compute_metrics(fm.accuracy_score)
