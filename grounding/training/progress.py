"""How far a run has come, and what it has measured on the way."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from accelerate.utils import gather_object
from pydantic import BaseModel

_PLATEAU = 2


class Report(BaseModel):
    """Mean losses since the report before. Each is unweighted, but "total" is their weighted sum."""

    step: int
    epoch: float
    seconds: float
    learning_rate: float
    training: dict[str, float]
    validation: dict[str, float]

    def __str__(self) -> str:
        terms = ", ".join(f"{name} {value:.3g}" for name, value in self.training.items() if name != "total")
        checked = f", validation {self.validation['total']:.4f}" if self.validation else ""
        return f"epoch {self.epoch:.3g}: loss {self.training['total']:.4f} ({terms}){checked}"


class Progress(BaseModel):
    step: int = 0
    reports: list[Report] = []
    best_step: int | None = None
    best_loss: float | None = None
    since_best: int = 0
    plateaus: int = 0

    def record(self, report: Report) -> None:
        self.reports.append(report)
        if not report.validation:
            return
        if self.best_loss is None or report.validation["total"] < self.best_loss:
            self.best_step, self.best_loss, self.since_best = report.step, report.validation["total"], 0
        else:
            self.since_best += 1
            self.plateaus += self.since_best % _PLATEAU == 0


class MeanLosses:
    """Means over examples, and over all processes."""

    def __init__(self) -> None:
        self._sums: defaultdict[str, float] = defaultdict(float)
        self._counts: Counter[str] = Counter()

    def add(self, losses: Mapping[str, float], examples: int) -> None:
        for name, value in losses.items():
            self._sums[name] += value * examples
            self._counts[name] += examples

    def gathered(self) -> dict[str, float]:
        parts = gather_object([(name, total, self._counts[name]) for name, total in self._sums.items()])
        everyone = MeanLosses()
        for name, total, count in parts:
            everyone._sums[name] += total
            everyone._counts[name] += count
        return {name: everyone._sums[name] / count for name, count in everyone._counts.items() if count}
