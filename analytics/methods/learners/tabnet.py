"""TabNet (Arik and Pfister, 2021): a network that chooses, by sparse masks, which columns each step reads.

Several networks run at once along the first axis of every tensor. This module imports PyTorch.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.special import expit, logit
from torch.nn import functional

from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.survival import cox
from cohortlens.analytics.methods.survival.risk_sets import risk_sets
from cohortlens.analytics.methods.target import Target

Tensor = Any
STEPS, WIDTH = 3, 8
# Above 1, a column can be read at more than one step.
_RELAXATION = 1.5
_SPARSITY = 1e-3
_RATE, _DECAY = 0.01, 0.05
# Attention's rates are divided by the number of columns, since a mask shuts a column that falls that far
# behind, and a shut column learns no more.
_BIAS_RATE, _ATTENTION_RATE = 0.1, 0.005
_BATCH, _MOST_WATCHED = 256, 2000
_CHECK_EVERY, _PATIENCE, _MOST_UPDATES = 10, 80, 800

# Folds run side by side, each on one core.
torch.set_num_threads(1)


class Output(NamedTuple):
    """Networks by rows; the masks have columns too, and each row of them sums to 1."""

    scores: Tensor
    masks: Tensor
    entropy: Tensor


def sparsemax(logits: Tensor) -> Tensor:
    """The nearest point that is non-negative and sums to 1 (Martins and Astudillo, 2016)."""
    with torch.no_grad():
        ranked = logits.sort(-1, descending=True).values
        level = ((ranked.cumsum(-1) - 1) / torch.arange(1, logits.shape[-1] + 1)).amax(-1, keepdim=True)
        support = (logits > level).to(logits.dtype)
    return (logits - ((logits * support).sum(-1, keepdim=True) - 1) / support.sum(-1, keepdim=True)) * support


def forward(weights: Sequence[Tensor], z: Tensor) -> Output:
    """`z` is networks by rows by columns. The shared layer leads, then each step's, then attention."""
    layers = list(zip(weights[::2], weights[1::2], strict=True))

    def layer(index: int, inputs: Tensor) -> Tensor:
        return torch.baddbmm(layers[index][1], inputs, layers[index][0])

    def transformed(step: int, inputs: Tensor) -> Tensor:
        shared = functional.glu(layer(0, inputs))
        return (shared + functional.glu(layer(1 + step, shared))) * math.sqrt(0.5)

    prior, masks, decision, entropy = torch.ones_like(z), torch.zeros_like(z), 0, 0
    attention = transformed(0, z / math.sqrt(z.shape[-1]))[..., WIDTH:]
    for step in range(1, STEPS + 1):
        mask = sparsemax(prior * layer(1 + STEPS + step, attention))
        prior = prior * (_RELAXATION - mask)
        own, attention = transformed(step, mask * z * math.sqrt(z.shape[-1])).split(WIDTH, -1)
        decision = decision + own.relu()
        masks = masks + mask.detach() * (own.detach().relu().sum(-1, keepdim=True) + 1e-9)
        entropy = entropy - (mask * (mask + 1e-10).log()).sum(-1).mean(-1) / STEPS
    return Output(layer(-1, decision)[..., 0], masks / masks.sum(-1, keepdim=True), entropy)


def evaluate(weights: Sequence[Floats], z: Floats) -> tuple[Floats, Floats]:
    """Each network's scores and masks."""
    with torch.no_grad():
        found = forward([torch.tensor(one) for one in weights], torch.tensor(z, dtype=torch.float32))
    return found.scores.double().numpy(), found.masks.double().numpy()


def train(z: Floats, target: Target, folds: Ints, seed: int) -> tuple[Floats, ...]:
    """Network k learns without fold k, and is kept as it was when its loss on that fold was least."""
    random, networks = np.random.default_rng(seed), np.arange(len(z))
    weights, inputs = _initial(len(z), z.shape[-1], target, random), torch.tensor(z, dtype=torch.float32)
    learning = [np.flatnonzero(folds != k) for k in networks]
    watching = [random.permutation(np.flatnonzero(folds == k)) for k in networks]
    watched = np.array([rows[: min(_MOST_WATCHED, *map(len, watching))] for rows in watching])
    optimiser = _optimiser(weights, z.shape[-1])
    kept, least, last_gain = [one.detach().numpy().copy() for one in weights], np.full(len(z), np.inf), 0
    for update in range(_MOST_UPDATES):
        if update % _CHECK_EVERY == 0:
            with torch.no_grad():
                scores = forward(weights, inputs[networks[:, None], watched]).scores.double().numpy()
            losses = np.array([_loss(own, target[rows]) for own, rows in zip(scores, watched, strict=True)])
            better = losses < least
            for store, one in zip(kept, weights, strict=True):
                store[better] = one.detach().numpy()[better]
            least, last_gain = np.fmin(least, losses), update if better.any() else last_gain
            if update - last_gain >= _PATIENCE:
                break
        batch = np.array(
            [random.choice(rows, min(_BATCH, *map(len, learning)), replace=False) for rows in learning]
        )
        found = forward(weights, inputs[networks[:, None], batch])
        scores = found.scores.detach().double().numpy()
        slopes = np.array(
            [_slope(own, target[rows]) for own, rows in zip(scores, batch, strict=True)], np.float32
        )
        optimiser.zero_grad()
        ((found.scores * torch.from_numpy(slopes)).sum() + _SPARSITY * found.entropy.sum()).backward()
        optimiser.step()
    return tuple(kept)


def _optimiser(weights: list[Tensor], columns: int) -> Any:
    attention = weights[-2 - 2 * STEPS : -2]
    groups = [
        {"params": [*weights[: -2 - 2 * STEPS], *weights[-2:]], "lr": _RATE},
        {"params": attention[::2], "lr": _ATTENTION_RATE / columns},
        {"params": attention[1::2], "lr": _BIAS_RATE / columns},
    ]
    return torch.optim.AdamW(groups, weight_decay=_DECAY, fused=True)


def _initial(networks: int, columns: int, target: Target, random: np.random.Generator) -> list[Tensor]:
    """Attention starts even, so that every column is read, and the score starts at the outcome's mean."""
    shapes = [(columns, 4 * WIDTH, 1.0), *[(2 * WIDTH, 4 * WIDTH, 1.0)] * (STEPS + 1)]
    shapes += [*[(WIDTH, columns, 0.0)] * STEPS, (WIDTH, 1, 0.1)]
    arrays = []
    for inputs, outputs, size in shapes:
        arrays += [random.normal(0, size / math.sqrt(inputs), (networks, inputs, outputs))]
        arrays += [np.zeros((networks, 1, outputs))]
    arrays[-1] += logit(target.mean) if target.task == "class" else 0
    return [torch.tensor(one, dtype=torch.float32, requires_grad=True) for one in arrays]


def _loss(scores: Floats, target: Target) -> float:
    if target.task == "survival":
        return -cox.log_likelihood(risk_sets(target.y, target.event), scores)
    return float(target.losses(scores).sum())


def _slope(scores: Floats, target: Target) -> Floats:
    """The mean loss's gradient in each score."""
    if target.task != "survival":
        fitted = expit(scores) if target.task == "class" else scores
        return (fitted - target.y) * target.weight / target.weight.sum()
    gradient, hessian = np.empty((2, len(scores)))
    cox.derivatives(risk_sets(target.y, target.event), scores, gradient, hessian)
    return gradient / len(scores)
