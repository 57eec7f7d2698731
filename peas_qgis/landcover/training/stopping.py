"""When to stop: the PEAS criterion after each epoch, as published or with guards."""

from dataclasses import dataclass, field

import numpy as np

from .peas import Curve, buffer_zone, endpoint, fit_curve, peaks


@dataclass
class Watch:
    """The curves of a training run, and what the criterion has made of them.

    The criterion must hold `patience` epochs running, after `least_epochs`. If it has not by
    `most_epochs`, that is the endpoint.
    """

    r: float
    b: int
    m: int
    least_epochs: int
    patience: int
    most_epochs: int
    training: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)
    curve: Curve | None = None
    endpoint: int | None = None
    triggered: bool = False
    streak: int = 0

    def record(self, training_miou: float, validation_miou: float) -> None:
        self.training.append(training_miou)
        self.validation.append(validation_miou)
        n = len(self.training)
        if self.endpoint:
            return
        # A dip is noise, and a fit to it flattens at once. The guarded fit sees the best so far.
        curve = fit_curve(
            np.maximum.accumulate(self.training).tolist() if self.patience > 1 else self.training
        )
        self.curve = curve or self.curve
        e = endpoint(curve, n, self.r) if curve and n >= self.least_epochs else None
        self.streak = self.streak + 1 if e else 0
        self.triggered = self.streak >= self.patience
        if e and self.triggered:
            self.endpoint = max(e, self.least_epochs)
        elif n >= self.most_epochs:
            self.endpoint = n

    @property
    def zone(self) -> range:
        return buffer_zone(self.endpoint or self.most_epochs, self.b)

    @property
    def done(self) -> bool:
        return len(self.training) >= self.zone[-1]

    @property
    def peaks(self) -> list[int]:
        return peaks(self.validation, self.zone, self.m)
