"""The learners that need PyTorch: TabNet, and a penalised model on an autoencoder's features."""

import itertools
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

import numpy as np

from cohortlens.analytics.methods.arrays import Floats, Ints, ascending
from cohortlens.analytics.methods.learners import MARGIN_SCALES, Learner, Model, Settings, how_to_install
from cohortlens.analytics.methods.learners.feature_selection import univariate_p
from cohortlens.analytics.methods.learners.linear import LinearModel, fit_penalised
from cohortlens.analytics.methods.scaling import Scaler
from cohortlens.analytics.methods.target import Target
from cohortlens.analytics.methods.validation.folds import balanced_folds
from cohortlens.data.errors import InputError

_TORCH = ("torch", "neural")
_NETWORKS = 3
_MOST_FOR_TABNET, _MOST_FOR_AUTOENCODER = 64, 2000
_HIDDEN, _MOST_FEATURES = 64, 16
_NOISE, _RATE, _BATCH = 0.5, 0.005, 128
_CHECK_EVERY, _PATIENCE, _MOST_UPDATES = 20, 60, 1000


@dataclass(frozen=True)
class TabNet(Model):
    """The mean of a few networks, each of which reads its own row of `columns`."""

    scaler: Scaler
    columns: Ints
    weights: tuple[Floats, ...]
    shifts: Floats
    spread: float

    def score(self, x: Floats) -> Floats:
        return self.each(x)[0].mean(axis=0)

    def masks(self, x: Floats) -> Floats:
        """Patients by columns: the share of the networks' attention that each column got."""
        masks = np.zeros(x.shape)
        for columns, own in zip(self.columns, self.each(x)[1], strict=True):
            masks[:, columns] += own / len(self.columns)
        return masks

    def each(self, x: Floats) -> tuple[Floats, Floats]:
        scores, masks = _tabnet().evaluate(self.weights, _inputs(self.scaler, self.columns, x))
        return self.shifts[:, None] + self.spread * scores, masks


def _tabnet() -> ModuleType:
    """A kept model can be opened where PyTorch is not installed."""
    if lacking := how_to_install("TabNet", _TORCH):
        raise InputError(lacking)
    from cohortlens.analytics.methods.learners import tabnet

    return tabnet


def _inputs(scaler: Scaler, columns: Ints, x: Floats) -> Floats:
    return np.clip((x[:, columns] - scaler.centre[columns]) / scaler.spread[columns], -5, 5).swapaxes(0, 1)


def fit_tabnet(x: Floats, target: Target, settings: Settings) -> TabNet:
    """TabNet (Arik and Pfister, 2021) on `x`, (n, p). Among very many columns, each network reads those with
    the smallest univariate p in its own rows."""
    folds, scaler = balanced_folds(target, _NETWORKS, settings.seed), Scaler.fit(x)
    ranked = (ascending(univariate_p(x[folds != k], target[folds != k])) for k in range(_NETWORKS))
    columns = np.array([np.sort(order[:_MOST_FOR_TABNET]) for order in ranked])
    centre, spread = (target.mean, float(target.y.std()) or 1.0) if target.task == "number" else (0.0, 1.0)
    scaled = replace(target, y=(target.y - centre) / spread)
    weights = _tabnet().train(_inputs(scaler, columns, x), scaled, folds, settings.seed)
    model = TabNet(
        scaler, columns, weights, np.full(_NETWORKS, centre), spread, scale=MARGIN_SCALES[target.task]
    )
    scores = model.each(x)[0]
    # A partial likelihood leaves each network's level free.
    levels = scores.mean(axis=1) * (target.task == "survival")
    return replace(
        model, shifts=model.shifts - levels, out_of_sample=np.choose(folds, scores - levels[:, None])
    )


@dataclass(frozen=True)
class Autoencoded(Model):
    """A linear model on the code of an autoencoder, of which only the encoding half is kept."""

    scaler: Scaler
    columns: Ints
    weights: tuple[Floats, ...]
    head: LinearModel

    def score(self, x: Floats) -> Floats:
        return self.head.score(_code(self.scaler(x[:, self.columns]), self.weights))


def _code(z: Floats, weights: tuple[Floats, ...]) -> Floats:
    return np.tanh(z @ weights[0] + weights[1]) @ weights[2] + weights[3]


def fit_autoencoded(x: Floats, target: Target, settings: Settings) -> Autoencoded:
    """Ridge on a code of `x`, (n, p), learned from its most varying columns (Vincent and others, 2008)."""
    columns = np.sort(ascending(-x.var(axis=0))[:_MOST_FOR_AUTOENCODER])
    scaler = Scaler.fit(x[:, columns])
    z = scaler(x[:, columns])
    weights = _denoising_encoder(z, min(_MOST_FEATURES, max(z.shape[1] // 2, 1)), settings.seed)
    head = fit_penalised(_code(z, weights), target, settings, 0.0)
    kept = replace(head, path=None, out_of_sample=None)
    return Autoencoded(scaler, columns, weights, kept, scale=head.scale, out_of_sample=head.out_of_sample)


def _denoising_encoder(z: Floats, features: int, seed: int) -> tuple[Floats, ...]:
    """Learns to undo noise (Vincent and others, 2008), until a fifth of the rows is rebuilt no better."""
    import torch

    torch.set_num_threads(1)
    random, sizes = np.random.default_rng(seed), (z.shape[1], _HIDDEN, features, _HIDDEN, z.shape[1])
    starts = [(random.normal(0, a**-0.5, (a, b)), np.zeros(b)) for a, b in itertools.pairwise(sizes)]
    weights = [torch.tensor(one, dtype=torch.float32, requires_grad=True) for pair in starts for one in pair]
    rows = torch.tensor(random.permutation(z), dtype=torch.float32)
    watched, learning = rows[: min(len(z) // 5 + 1, 2000)], rows[len(z) // 5 + 1 :]
    optimiser, noise = torch.optim.AdamW(weights, _RATE, fused=True), torch.Generator().manual_seed(seed)

    def error(given: Any, clean: Any) -> Any:
        code = (given @ weights[0] + weights[1]).tanh() @ weights[2] + weights[3]
        return ((code @ weights[4] + weights[5]).tanh() @ weights[6] + weights[7] - clean).square().mean()

    least, best_update, best = np.inf, 0, tuple[Floats, ...]()
    for update in range(_MOST_UPDATES):
        if update % _CHECK_EVERY == 0:
            if (loss := error(watched, watched).item()) < 0.999 * least:
                least = loss
                best_update = update
                best = tuple(one.detach().double().numpy() for one in weights[:4])
            elif update - best_update >= _PATIENCE:
                break
        clean = learning[torch.randint(len(learning), (_BATCH,), generator=noise)]
        optimiser.zero_grad()
        error(clean + _NOISE * torch.randn(clean.shape, generator=noise), clean).backward()
        optimiser.step()
    return best


LEARNERS = [
    Learner("tabnet", "TabNet", ("class", "number", "survival"), fit_tabnet, needs=_TORCH, library="torch"),
    Learner(
        "autoencoder",
        "Autoencoder features",
        ("class", "number", "survival"),
        fit_autoencoded,
        needs=_TORCH,
        library="torch",
    ),
]
