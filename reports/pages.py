"""Renders the Jinja templates. Autoescaping is on, so subject names and notes cannot inject markup."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader

from hemiflow.reports import DISCLAIMER

DISPLAY_NAMES = {
    "rest": "Rest",
    "brow_raise": "Brow raise",
    "eye_closure": "Gentle eye closure",
    "tight_eye_closure": "Tight eye closure",
    "mrd1": "Pupil to upper lid (MRD1)",
    "mrd2": "Pupil to lower lid (MRD2)",
    "upper_lip_y": "Upper lip height",
    "eye_gap": "Eye opening",
    "mouth_corner_x": "Mouth corner, outward",
    "mouth_corner_y": "Mouth corner height",
    **{name: name.upper() for name in ("svm", "mlp", "pca", "smote", "fau")},
    "knn": "k-NN",
    "bayes": "Naive Bayes",
    "no_smote": "No SMOTE",
    "correlation_and_pca": "Correlation and PCA",
}


def format_title(name: str | None) -> str:
    """Return the display name of the identifier `name`, or an empty string for None."""
    return "" if name is None else DISPLAY_NAMES.get(name) or name.replace("_", " ").capitalize()


def format_number(value: Any, decimals: int = 1, unit: str = "") -> str:
    """Format `value` with `decimals` decimal places and the suffix `unit`. A non-number becomes an en dash."""
    if not isinstance(value, int | float):
        return "\N{EN DASH}"
    return f"{value:z.{decimals}f}{unit}".replace("-", "\N{MINUS SIGN}")


def render_template(template_name: str, **values: Any) -> str:
    """Render the template file `template_name` with the variables `values` and the disclaimer."""
    return _get_environment().get_template(template_name).render(disclaimer=DISCLAIMER, **values)


@cache
def _get_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("hemiflow.reports"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"figure": format_number, "titled": format_title}
    return environment
