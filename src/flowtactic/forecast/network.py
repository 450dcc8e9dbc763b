"""The paper's network and its ablations: convolutions over features, LSTM, self-attention, LSTM.

The convolutions see one flow at a time. They therefore run once for each flow, not once for each
of the W windows that hold it.
"""

import numpy as np
import torch
from scipy.special import logit
from torch import Tensor, nn
from torch.nn import functional

from flowtactic.forecast.settings import Effort, Learner, Settings
from flowtactic.forecast.windows import FULL_SCALE, Examples, Windows
from flowtactic.models.archive import Parts
from flowtactic.models.arrays import Floats
from flowtactic.models.learners import pytorch
from flowtactic.progress import Progress, no_progress

_PART = "network.safetensors"
# The paper gives no sizes.
_CHANNELS, _UNITS = 16, 32
# Flows in one batch of windows. More would overflow the CPU's cache.
_BATCH_STEPS = 12_800
_RATE, _WEIGHT_DECAY = 1e-3, 1e-5
_UNVALIDATED_EPOCHS = 10


class Network(nn.Module):
    def __init__(self, learner: Learner, width: int) -> None:
        super().__init__()
        self.learner = learner
        # The last linear step is the first LSTM's input weights, factored so that their wide half
        # is shared between windows as well.
        self.embed: nn.Module = nn.Linear(width, _UNITS)
        if learner != Learner.LSTM:
            self.embed = nn.Sequential(
                nn.Unflatten(1, (1, width)),
                nn.Conv1d(1, _CHANNELS, 3, padding=1),
                nn.ReLU(),
                nn.Conv1d(_CHANNELS, _CHANNELS, 3, padding=1),
                nn.ReLU(),
                nn.MaxPool1d(2, ceil_mode=True),
                nn.Flatten(),
                nn.Linear(_CHANNELS * -(-width // 2), _UNITS),
            )
        if learner != Learner.CNN:
            self.first = nn.LSTM(_UNITS, _UNITS, batch_first=True)
        if learner == Learner.ATTENTION:
            self.second = nn.LSTM(2 * _UNITS, _UNITS, batch_first=True)
        self.output = nn.Linear(_UNITS * (2 if learner == Learner.CNN else 1), 1)

    def forward(self, copies: Tensor) -> Tensor:
        """Log odds for windows given in full, as (windows, steps, features)."""
        return self._head(self.embed(copies.flatten(0, 1)).unflatten(0, copies.shape[:2]))

    def odds(self, windows: Windows) -> Tensor:
        """The same log odds, with each distinct flow embedded once."""
        rows, places = np.unique(windows.steps(), return_inverse=True)
        flows = windows.matrix[rows].astype(np.float32) / FULL_SCALE
        flows[rows < 0] = 0
        device = self.output.weight.device
        embedded = self.embed(torch.from_numpy(flows).to(device))
        return self._head(functional.embedding(torch.from_numpy(places).to(device), embedded))

    def _head(self, steps: Tensor) -> Tensor:
        if self.learner == Learner.CNN:
            steps = steps.relu()
            summary = torch.cat([steps[:, -1], steps.mean(1)], 1)
        else:
            states, _ = self.first(steps)
            if self.learner == Learner.ATTENTION:
                query = states.unsqueeze(1)
                attended = functional.scaled_dot_product_attention(query, query, query).squeeze(1)
                states, _ = self.second(torch.cat([states, attended], 2))
            summary = states[:, -1]
        odds: Tensor = self.output(summary).squeeze(1)
        return odds

    def score(self, windows: Windows, progress: Progress = no_progress) -> Floats:
        scores, batch = np.empty(len(windows)), _BATCH_STEPS // windows.size
        with torch.inference_mode():
            for start in range(0, len(windows), batch):
                progress("Forecasting", start / len(windows))
                chosen = slice(start, start + batch)
                scores[chosen] = self.odds(windows[chosen]).sigmoid().cpu().numpy()
        return scores

    def parts(self) -> Parts:
        return {_PART: pytorch.save_weights(self)}


def load(parts: Parts, settings: Settings, width: int) -> Network:
    network = Network(settings.learner, width)
    pytorch.load_weights(network, parts[_PART])
    return network


def fit(
    training: Examples, validation: Examples, settings: Settings, effort: Effort, progress: Progress
) -> Network:
    rng, count = np.random.default_rng(settings.seed), len(training.truth)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        network = Network(settings.learner, training.windows.matrix.shape[1])
    # Starting from the base rate saves the epochs that would go into finding it.
    nn.init.constant_(network.output.bias, logit(training.truth.mean()))
    network.to(pytorch.best_device())
    stopping = validation.sample(effort.windows, rng)

    def epoch(number: int) -> pytorch.Batches:
        runs = rng.permutation(-(-count // effort.run))
        order = (runs[:, None] * effort.run + np.arange(effort.run)).ravel()
        order = order[order < count][: effort.windows]
        for start in range(0, len(order), effort.batch):
            progress(f"Training, epoch {number + 1}", start / len(order))
            windows, truth = training.take(np.sort(order[start : start + effort.batch]))
            yield network.odds(windows), truth

    def loss() -> float:
        scores = network.score(stopping.windows).clip(1e-7, 1 - 1e-7)
        return -float(np.log(np.where(stopping.truth, scores, 1 - scores)).mean())

    validated = validation.has_both_classes
    epochs = map(epoch, range(effort.epochs)[: None if validated else _UNVALIDATED_EPOCHS])
    optimiser = torch.optim.Adam(network.parameters(), _RATE, weight_decay=_WEIGHT_DECAY)
    pytorch.train(network, optimiser, epochs, loss if validated else None, effort.patience)
    return network
