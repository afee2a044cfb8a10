import pandas as pd
import pytest
import torch

from clin_assets.core.errors import UserError
from clin_assets.ml.hardware import best_device
from clin_assets.ml.training import Schedule, train

POINTS = [(x / 10, 3 * x / 10 + 1) for x in range(-11, 12)]


class Killed(BaseException):
    pass


def run(cache, schedule, *, key="line", validation=(), dies_at=None, rate=0.05, dropout=0.2):
    torch.manual_seed(0)
    layers = torch.nn.Linear(1, 16), torch.nn.Dropout(dropout), torch.nn.Linear(16, 1)
    model, batches = torch.nn.Sequential(*layers).to(best_device()), []

    def loss(batch):
        batches.append(batch)
        if len(batches) == dies_at:
            raise Killed
        x, y = torch.tensor(batch, device=best_device()).T[..., None]
        return (model(x) - y).square().mean()

    groups = [{"params": list(model.parameters()), "lr": rate}]

    def thaw(epoch):
        model[0].requires_grad_(epoch >= 2)

    history = train(
        model, POINTS, loss, groups, schedule, cache=cache, key=key, validation=validation, before_epoch=thaw
    )
    return torch.cat([parameter.flatten() for parameter in model.parameters()]).tolist(), history, len(batches)


def test_the_loss_falls(tmp_path):
    _, history, _ = run(tmp_path, Schedule(10, 4), validation=POINTS[:5])
    assert list(history.columns) == ["step", "train_loss", "validation_loss"]
    assert history["step"].tolist() == list(range(6, 61, 6))
    assert history["train_loss"].iloc[-1] < history["train_loss"].iloc[0] / 4


@pytest.mark.parametrize("dies_at", [4, 13, 14, 40, 65])
def test_a_killed_run_resumes_to_the_very_same_weights(tmp_path, monkeypatch, dies_at):
    monkeypatch.setattr("clin_assets.ml.training.CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr("clin_assets.ml.training.CHECKPOINT_SHARE", float("inf"))
    schedule, held_out = Schedule(5, 2, accumulation=2), POINTS[:2]
    weights, history, batches = run(tmp_path / "whole", schedule, validation=held_out)
    with pytest.raises(Killed):
        run(tmp_path, schedule, validation=held_out, dies_at=dies_at)
    resumed, resumed_history, rest = run(tmp_path, schedule, validation=held_out)
    assert resumed == weights
    pd.testing.assert_frame_equal(resumed_history, history)
    assert rest <= batches - dies_at + 3


def test_a_finished_run_is_loaded_unless_its_key_changed(tmp_path):
    weights, _, batches = run(tmp_path, Schedule(3, 4))
    assert run(tmp_path, Schedule(3, 4))[::2] == (weights, 0)
    assert run(tmp_path, Schedule(3, 4), key="other data")[2] == batches


def test_training_stops_early_and_keeps_its_best_epoch(tmp_path):
    weights, history, _ = run(tmp_path, Schedule(50, 4, patience=3), validation=[(1.0, -4.0)], rate=0.01)
    assert len(history) == history["validation_loss"].argmin() + 4 < 50
    first, bias, second = torch.tensor(weights[:48]).reshape(3, 16)
    loss = ((first + bias) @ second + weights[48] + 4) ** 2
    assert float(loss) == pytest.approx(history["validation_loss"].min(), rel=0.02)


def test_accumulated_batches_equal_one_large_batch(tmp_path, monkeypatch):
    monkeypatch.setattr("clin_assets.ml.training.fast_dtype", lambda device: torch.float32)
    large = run(tmp_path, Schedule(3, 12), dropout=0)[0]
    assert run(tmp_path, Schedule(3, 3, accumulation=4), dropout=0)[0] == pytest.approx(large, abs=1e-4)


def test_a_loss_that_is_no_number_is_an_error(tmp_path):
    with pytest.raises(UserError, match="diverged"):
        run(tmp_path, Schedule(3, 4), rate=1e30)
