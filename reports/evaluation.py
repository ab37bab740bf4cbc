"""Renders evaluation.html from the contents of evaluation.json."""

from typing import Any

from hemiflow.reports.pages import render_template

EVALUATION_FORMAT_VERSION = 1
"""The value of `format` in evaluation.json."""


def render_evaluation_page(report: dict[str, Any]) -> str:
    """Return the HTML page for `report`, the contents of evaluation.json."""
    curves = {
        name: " ".join(
            f"{100 * x:.1f},{100 - 100 * y:.1f}"
            for x, y in zip(roc_curve["false_positive"], roc_curve["true_positive"], strict=True)
        )
        for name, roc_curve in report["roc"].items()
    }
    return render_template("evaluation.html", report=report, curves=curves)
