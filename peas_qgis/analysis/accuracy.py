"""A map's accuracy from its confusion matrix, as figures and in a report."""

import numpy as np

from ..progress import log
from ..report import Report
from ..tools.job import Result
from .scores import iou, miou, ratio


def report_accuracy(
    report: Report, counts: np.ndarray, weighted: np.ndarray, names: list[str], unit: str
) -> Result:
    """`weighted` is `counts` in proportion to area, and `unit` is what they count."""
    hits = np.diag(weighted)
    scores = {
        "iou": iou(weighted),
        "users_accuracy": ratio(hits, weighted.sum(axis=1)),
        "producers_accuracy": ratio(hits, weighted.sum(axis=0)),
    }
    covered = [name for name, total in zip(names, weighted.sum(axis=0), strict=True) if total > 0]
    result = {"miou": miou(weighted), "miou_classes": covered, "accuracy": float(hits.sum() / weighted.sum())}
    report.heading("Accuracy")
    finding = (
        f"The overall accuracy is {result['accuracy']:.3f}. The mean IoU is {result['miou']:.3f}, over the "
        f"classes that the reference holds: {', '.join(covered)}."
    )
    log.info(finding)
    report.text(finding)
    report.table(
        ["Class", "IoU", "User's accuracy", "Producer's accuracy"],
        zip(names, *(s.tolist() for s in scores.values()), strict=True),
    )
    report.text(
        "User's accuracy is how much of what the map calls a class really is; producer's, how much of "
        "the real class the map found."
    )
    report.heading(f"Confusion matrix, in {unit}")
    report.confusion(counts, names, "Map")
    by_class = {
        key: {n: v for n, v in zip(names, values.tolist(), strict=True) if v == v}
        for key, values in scores.items()
    }
    return {**result, **by_class}
