"""Teachers for the networks: Adam, with early stopping."""

import copy
import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch.nn import functional

from flowtactic.models.calibration import log_odds
from flowtactic.models.learner import Dataset
from flowtactic.models.learners.network import Kind, Network, Shape
from flowtactic.models.learners.tensors import best_device

# An epoch draws as many rows as there are, within these bounds.
_EPOCH_ROWS = (2_048, 32_768)
_PATIENCE, _LEAST_GAIN = 3, 1e-3
_CHECKED_ROWS = 8_192


def fit(
    kind: Kind,
    training: Dataset,
    validation: Dataset,
    seed: int,
    *,
    batch: int = 128,
    epochs: int = 30,
    rate: float = 3e-3,
) -> Network:
    """A tenth of the training rows stops it, which leaves the validation rows for calibration."""
    rng, device = np.random.default_rng(seed), best_device()
    order, held = rng.permutation(len(training)), min(len(training) // 10, _CHECKED_ROWS)
    fitting = order[held:]
    checking = training.take(order[:held]) if held >= 10 else training
    # Drawing rows by weight is steadier than weighing their losses.
    chances = training.weights[fitting] / training.weights[fitting].sum()
    steps = int(np.clip(len(fitting), *_EPOCH_ROWS)) // batch + 1
    with _repeatable(seed, device):
        network = Network.untrained(Shape(kind, training.matrix.shape[1], training.truth.shape[1]))
        module = network.module.to(device)
        optimiser = torch.optim.Adam(module.parameters(), rate, fused=True)
        lowest, best_epoch, best_weights = math.inf, 0, copy.deepcopy(module.state_dict())
        for epoch in range(epochs):
            module.train()
            for rows in rng.choice(fitting, (steps, batch), p=chances):
                odds = module(network.tensor(training.matrix[rows]))
                truth = torch.from_numpy(training.truth[rows]).to(odds)
                optimiser.zero_grad()
                functional.binary_cross_entropy_with_logits(odds, truth).backward()  # type: ignore[no-untyped-call]
                optimiser.step()
            module.eval()
            error = _log_loss(network, checking)
            if error < lowest - _LEAST_GAIN:
                best_epoch = epoch
            if error < lowest:
                lowest, best_weights = error, copy.deepcopy(module.state_dict())
            if epoch - best_epoch >= _PATIENCE:
                break
    module.load_state_dict(best_weights)
    return network


@contextmanager
def _repeatable(seed: int, device: torch.device) -> Iterator[None]:
    """Batches this small gain nothing from threads, and crawl with them on a busy machine."""
    threads = torch.get_num_threads()
    with torch.random.fork_rng([] if device.type == "cpu" else None, device_type=device.type):
        torch.manual_seed(seed)
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


def _log_loss(network: Network, dataset: Dataset) -> float:
    odds = log_odds(network.scores(dataset.matrix))
    losses = np.logaddexp(0, np.where(dataset.truth, -odds, odds)).sum(axis=1)
    return float(np.average(losses, weights=dataset.weights))


dense, cnn, rnn = (partial(fit, kind) for kind in ("dense", "cnn", "rnn"))
