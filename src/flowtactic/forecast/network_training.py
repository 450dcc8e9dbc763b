"""Training a network: Adam, with early stopping."""

import copy
import math
from collections.abc import Iterator

import numpy as np
import torch
from scipy.special import logit
from torch.nn import functional

from flowtactic.forecast.network import Network
from flowtactic.forecast.settings import Effort, Settings
from flowtactic.forecast.windows import Examples, Rows
from flowtactic.models.learners.tensors import best_device
from flowtactic.progress import Progress

_RATE, _WEIGHT_DECAY = 1e-3, 1e-5
_UNCHECKED_EPOCHS = 10


def fit_network(
    training: Examples, validation: Examples, settings: Settings, effort: Effort, progress: Progress
) -> Network:
    rng = np.random.default_rng(settings.seed)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        network = Network(settings.learner, training.windows.matrix.shape[1])
    # Starting from the base rate saves the epochs that would go into finding it.
    torch.nn.init.constant_(network.output.bias, logit(training.truth.mean()))
    network.to(best_device())
    optimiser = torch.optim.Adam(network.parameters(), _RATE, weight_decay=_WEIGHT_DECAY)
    checked = validation.has_both_classes
    validation = validation.take(validation.windows.sample(effort.windows, rng))
    lowest, best_epoch, best_weights = math.inf, 0, network.state_dict()
    for epoch in range(effort.epochs if checked else min(effort.epochs, _UNCHECKED_EPOCHS)):
        batches = list(_batches(len(training.truth), effort, rng))
        for number, chosen in enumerate(batches):
            progress(f"Training, epoch {epoch + 1}", number / len(batches))
            windows, truth = training.take(chosen)
            odds = network.odds(windows)
            loss = functional.binary_cross_entropy_with_logits(odds, torch.tensor(truth).to(odds))
            optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            optimiser.step()
        if not checked:
            continue
        if (error := _log_loss(network, validation)) < lowest:
            lowest, best_epoch, best_weights = error, epoch, copy.deepcopy(network.state_dict())
        elif epoch - best_epoch >= effort.patience:
            break
    network.load_state_dict(best_weights)
    return network


def _batches(count: int, effort: Effort, rng: np.random.Generator) -> Iterator[Rows]:
    runs = rng.permutation(-(-count // effort.run))
    places = (runs[:, None] * effort.run + np.arange(effort.run)).ravel()
    places = places[places < count][: effort.windows]
    for start in range(0, len(places), effort.batch):
        yield np.sort(places[start : start + effort.batch])


def _log_loss(network: Network, examples: Examples) -> float:
    scores = network.score(examples.windows).clip(1e-7, 1 - 1e-7)
    return -float(np.log(np.where(examples.truth, scores, 1 - scores)).mean())
