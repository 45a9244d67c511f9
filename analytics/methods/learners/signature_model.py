"""A signature that scores each patient alone, on the scale of its training patients."""

from dataclasses import dataclass

import numpy as np

from cohortlens.analytics.methods.arrays import Bools, Floats, Ints
from cohortlens.analytics.methods.learners import Model
from cohortlens.analytics.methods.scaling import Scaler


@dataclass(frozen=True)
class SignatureModel(Model):
    """The score counts standard deviations of the training scores from their median."""

    scaler: Scaler
    model: Model
    # `model` takes `width` columns, and rests only on those at `places`, which are the ones given here.
    width: int
    places: Ints
    cut_off: float
    spread: float

    def score(self, x: Floats) -> Floats:
        z = np.zeros((len(x), self.width))
        z[:, self.places] = self.scaler(x)
        return (self.model.score(z) - self.cut_off) / self.spread


@dataclass(frozen=True)
class CountSignatureModel(SignatureModel):
    """Trained on expression that came on a linear scale, and so to be given the same."""

    logged: Bools

    def score(self, x: Floats) -> Floats:
        return super().score(np.where(self.logged, np.log2(1 + x.clip(0)), x))
