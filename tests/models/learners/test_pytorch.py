"""The training loop that the classifier's and the forecaster's networks share."""

import numpy as np
import pytest
import torch

from flowtactic.models.learners.pytorch import train


@pytest.mark.parametrize(
    ("losses", "min_delta", "run", "kept"),
    [
        ([3, 1, 2, 2, 0, 0], 0, 4, 1),
        ([3, 2.9, 2.8, 0, 0, 0], 0.5, 3, 2),
        (None, 0, 6, 5),
    ],
    ids=["patience", "small gains", "no validation"],
)
def test_it_stops_early_and_keeps_the_best_epoch(losses, min_delta, run, kept):
    module, biases = torch.nn.Linear(1, 1), []

    def epoch():
        yield module(torch.zeros(1)), np.ones(1, bool)
        biases.append(module.bias.item())

    optimiser = torch.optim.SGD(module.parameters(), 0.1)
    loss = iter(losses).__next__ if losses else None
    train(module, optimiser, (epoch() for _ in range(6)), loss, 2, min_delta)
    assert (len(set(biases)), module.bias.item()) == (run, biases[kept])
