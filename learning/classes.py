"""Parses class labels: whether a label means healthy, and which side and severity it names."""

import re
from collections.abc import Iterable, Sequence
from unicodedata import normalize

NORMAL_LABELS = ("normal", "healthy", "none", "control", "controls", "healthy_control", "hc", "n", "0")
_SEVERITY_WORDS = ("slight", "mild", "moderate", "strong", "severe")
_RIGHT_WORD_BY_LEFT_WORD = {
    "left": "right",
    "l": "r",
    "lt": "rt",
    "links": "rechts",
    "gauche": "droite",
    "izquierda": "derecha",
}
_OPPOSITE_SIDE_WORDS = _RIGHT_WORD_BY_LEFT_WORD | {
    right: left for left, right in _RIGHT_WORD_BY_LEFT_WORD.items()
}
_WORD_PATTERN = re.compile(r"[^\W\d_]+")


def normalize_label(text: str) -> str:
    """Return `text` in canonical form: `Left mild` and `left-mild` become `left_mild`, and `3.0` becomes `3`."""
    printable = "".join(
        character for character in normalize("NFKC", text) if character.isprintable() or character.isspace()
    )
    stripped = re.sub(r"^(\d+)[.,]0*$", r"\1", printable.strip().lower())
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", "_", stripped)


def find_normal_class_index(classes: Sequence[str]) -> int | None:
    """Return the index of the first of `classes` that is in `NORMAL_LABELS`, or None."""
    return next((index for index, name in enumerate(classes) if name in NORMAL_LABELS), None)


def parse_side(label: str) -> str | None:
    """Return the side that the normalized `label` names, "left" or "right", or None for neither or both."""
    sides = {
        "left" if word in _RIGHT_WORD_BY_LEFT_WORD else "right"
        for word in _WORD_PATTERN.findall(label)
        if word in _OPPOSITE_SIDE_WORDS
    }
    return sides.pop() if len(sides) == 1 else None


def parse_severity_rank(label: str) -> int:
    """Return the rank of the severity in `label`, from 1 (slight) to 5 (severe), or 0 if it names none."""
    return max(
        (_SEVERITY_WORDS.index(word) + 1 for word in _WORD_PATTERN.findall(label) if word in _SEVERITY_WORDS),
        default=0,
    )


def swap_side_words(name: str) -> str:
    """Return the label or channel `name` with its words for left and right swapped."""
    return _WORD_PATTERN.sub(lambda word: _OPPOSITE_SIDE_WORDS.get(word[0], word[0]), name)


def sort_labels(labels: Iterable[str]) -> list[str]:
    """Return the distinct `labels`: healthy first, then by side and severity, with integers in numeric order."""
    return sorted(
        set(labels),
        key=lambda label: (
            label not in NORMAL_LABELS,
            parse_side(label) or "",
            parse_severity_rank(label),
            label.zfill(9 * label.isdigit()),
        ),
    )
