"""What every PyTorch network needs: a device, a training loop, and a safe file for its weights."""

import copy
import math
from collections.abc import Callable, Iterable

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from flowtactic.models.arrays import Mask

# For each batch of one epoch: the module's log odds, and the true labels.
Batches = Iterable[tuple[Tensor, Mask]]


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def train(
    module: nn.Module,
    optimiser: torch.optim.Optimizer,
    epochs: Iterable[Batches],
    validation_loss: Callable[[], float] | None,
    patience: int,
    min_delta: float = 0,
) -> None:
    """Minimise the cross-entropy, and leave the module with the weights that validated best.

    It stops after `patience` epochs that do not lower the validation loss by `min_delta`.
    """
    lowest, best_epoch, best_weights = math.inf, 0, copy.deepcopy(module.state_dict())
    for epoch, batches in enumerate(epochs):
        module.train()
        for odds, truth in batches:
            labels = torch.from_numpy(truth).to(odds)
            optimiser.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(odds, labels).backward()  # type: ignore[no-untyped-call]
            optimiser.step()
        module.eval()
        # With nothing to validate on, each epoch counts as better than the last.
        loss = validation_loss() if validation_loss else -epoch
        if loss < lowest - min_delta:
            best_epoch = epoch
        if loss < lowest:
            lowest, best_weights = loss, copy.deepcopy(module.state_dict())
        if epoch - best_epoch >= patience:
            break
    module.load_state_dict(best_weights)


def save_weights(module: nn.Module) -> bytes:
    return safetensors.torch.save(
        {name: each.cpu().clone() for name, each in module.state_dict().items()}
    )


def load_weights(module: nn.Module, content: bytes) -> None:
    try:
        weights = safetensors.torch.load(content)
    except safetensors.SafetensorError as error:
        raise ValueError(str(error)) from error
    if not all(each.isfinite().all() for each in weights.values()):
        raise ValueError("a weight is not a number")
    module.load_state_dict(weights)
    module.to(best_device())
