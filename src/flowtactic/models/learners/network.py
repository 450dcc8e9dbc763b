"""The dense network, the CNN and the RNN. Each reads the features of one flow."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Annotated, Literal

import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from flowtactic.models.archive import Parts
from flowtactic.models.arrays import Floats, Matrix, check_width, finite
from flowtactic.models.calibration import log_odds, logistic
from flowtactic.models.learner import Dataset
from flowtactic.models.learners import pytorch

Kind = Literal["dense", "cnn", "rnn"]

_SHAPE, _WEIGHTS = "shape.json", "weights.safetensors"
# The ensemble's paper gives no sizes.
_CHANNELS, _UNITS, _FEATURES_A_STEP = 16, 32, 8
# A larger batch would overflow the CPU's cache.
_VALUES_AT_ONCE = 100_000
# An epoch draws as many rows as there are, within these bounds.
_EPOCH_ROWS = (2_048, 32_768)
_EPOCHS, _RATE, _PATIENCE, _MIN_DELTA = 30, 3e-3, 3, 1e-3
_MOST_STOPPING_ROWS = 8_192


class Shape(msgspec.Struct, frozen=True):
    kind: Kind
    width: Annotated[int, msgspec.Meta(gt=0, lt=1 << 17)]
    targets: Annotated[int, msgspec.Meta(gt=0, lt=63)]


class _Recurrent(nn.Module):
    """An LSTM that reads a flow's features a few at a time."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(_FEATURES_A_STEP, _UNITS, batch_first=True)

    def forward(self, rows: Tensor) -> Tensor:
        padded = nn.functional.pad(rows, (-rows.shape[1] % _FEATURES_A_STEP, 0))
        states: Tensor = self.lstm(padded.view(len(rows), -1, _FEATURES_A_STEP))[0]
        return states[:, -1]


def _layers(kind: Kind, width: int) -> list[nn.Module]:
    if kind == "rnn":
        return [_Recurrent()]
    if kind == "cnn":
        return [
            nn.Unflatten(1, (1, width)),
            nn.Conv1d(1, _CHANNELS, 3, padding=1),
            nn.ReLU(),
            nn.Conv1d(_CHANNELS, _CHANNELS, 3, stride=2, padding=1),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(_CHANNELS * -(-width // 2), _UNITS),
            nn.ReLU(),
        ]
    return [
        layer
        for before, after in pairwise((width, 128, 64, _UNITS))
        for layer in (nn.Linear(before, after), nn.ReLU(), nn.BatchNorm1d(after), nn.Dropout(0.3))
    ]


@dataclass(frozen=True)
class Network:
    shape: Shape
    module: nn.Module

    @classmethod
    def untrained(cls, shape: Shape) -> "Network":
        layers = [*_layers(shape.kind, shape.width), nn.Linear(_UNITS, shape.targets)]
        return cls(shape, nn.Sequential(*layers).eval())

    @property
    def name(self) -> str:
        return self.shape.kind

    def tensor(self, matrix: Matrix) -> Tensor:
        return torch.from_numpy(finite(matrix)).to(next(self.module.parameters()).device)

    def scores(self, matrix: Matrix) -> Floats:
        check_width(matrix, self.shape.width)
        odds = np.empty((len(matrix), self.shape.targets))
        batch = _VALUES_AT_ONCE // self.shape.width + 1
        with torch.inference_mode():
            for start in range(0, len(matrix), batch):
                span = slice(start, start + batch)
                odds[span] = self.module(self.tensor(matrix[span])).cpu().numpy()
        return logistic(np.nan_to_num(odds))

    def parts(self) -> Parts:
        weights = pytorch.save_weights(self.module)
        return {_SHAPE: msgspec.json.encode(self.shape), _WEIGHTS: weights}


def load(parts: Parts) -> Network:
    network = Network.untrained(msgspec.json.decode(parts[_SHAPE], type=Shape))
    pytorch.load_weights(network.module, parts[_WEIGHTS])
    return network


def fit(kind: Kind, training: Dataset, seed: int, *, batch: int = 128) -> Network:
    """Early stopping uses a tenth of the training rows, to leave validation for calibration."""
    rng, device = np.random.default_rng(seed), pytorch.best_device()
    order, held_out = rng.permutation(len(training)), min(len(training) // 10, _MOST_STOPPING_ROWS)
    stopping = training.take(order[:held_out]) if held_out >= 10 else training
    fitting = order[held_out:]
    # Drawing rows by weight is steadier than weighing their losses.
    shares = training.weights[fitting] / training.weights[fitting].sum()
    steps = int(np.clip(len(fitting), *_EPOCH_ROWS)) // batch + 1

    def epoch() -> pytorch.Batches:
        for rows in rng.choice(fitting, (steps, batch), p=shares):
            yield module(network.tensor(training.matrix[rows])), training.truth[rows]

    def loss() -> float:
        odds = log_odds(network.scores(stopping.matrix))
        losses = np.logaddexp(0, np.where(stopping.truth, -odds, odds)).sum(axis=1)
        return float(np.average(losses, weights=stopping.weights))

    with _repeatable(seed, device):
        network = Network.untrained(Shape(kind, training.matrix.shape[1], training.truth.shape[1]))
        module = network.module.to(device)
        optimiser = torch.optim.Adam(module.parameters(), _RATE, fused=True)
        epochs = (epoch() for _ in range(_EPOCHS))
        pytorch.train(module, optimiser, epochs, loss, _PATIENCE, _MIN_DELTA)
    return network


dense, cnn, rnn = (partial(fit, kind) for kind in ("dense", "cnn", "rnn"))


@contextmanager
def _repeatable(seed: int, device: torch.device) -> Iterator[None]:
    """Such small batches gain nothing from threads, which slow them on a busy machine."""
    threads = torch.get_num_threads()
    with torch.random.fork_rng([] if device.type == "cpu" else None, device_type=device.type):
        torch.manual_seed(seed)
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)
