"""The steps of RecBole's trainer, taken so that the CPU need not wait for the GPU.

RecBole's loop reads each term of each step's loss, and the GPU then idles until more work comes.
"""

from collections.abc import Iterable
from typing import Any

import torch
from recbole.data.interaction import Interaction
from torch import Tensor
from torch.nn.utils import clip_grad_norm_


def gpu_epoch(
    model: Any,
    batches: Iterable[Interaction],
    optimizer: torch.optim.Optimizer,
    clipping: dict[str, Any] | None,
) -> Tensor:
    """Take a step on each batch, and return the sum of each term of the loss."""
    model.train()
    losses = []
    for batch in batches:
        sent = {name: batch[name].to(model.device, non_blocking=True) for name in batch.columns}
        optimizer.zero_grad()
        loss = model.calculate_loss(Interaction(sent))
        terms = loss if isinstance(loss, tuple) else (loss,)
        stacked = torch.stack([term.squeeze().to(model.device) for term in terms])
        stacked.sum().backward()
        losses.append(stacked.detach())
        if clipping:
            clip_grad_norm_(model.parameters(), **clipping)
        optimizer.step()
    return torch.stack(losses).sum(dim=0, dtype=torch.float64).cpu()
