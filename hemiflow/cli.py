"""The command line. Commands import their dependencies lazily, so that `--help` and `check` start quickly."""

import atexit
import gc
import io
import os
import signal
import sys
import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import hemiflow
from hemiflow.engine.config.diagnostics import GraphError
from hemiflow.engine.console_logging import configure_cli_logging
from hemiflow.engine.errors import (
    HemiflowError,
    InputError,
    SettingError,
    TruncatedInputError,
    format_exception,
)
from hemiflow.engine.redaction import redact_secrets

EXIT_FAILED = 1
EXIT_INVALID_GRAPH = 2
EXIT_PARTIAL = 3
EXIT_STOPPED = 130

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
models_app = typer.Typer(no_args_is_help=True, help="The face models.")

GraphName = Annotated[
    str,
    typer.Argument(
        metavar="GRAPH", help="A YAML file, or a builtin graph, such as measure, monitor or assess."
    ),
]
Assignments = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[NAME=VALUE]...", help="The graph's parameters. `hemiflow check GRAPH` lists them."
    ),
]


class Side(StrEnum):
    """The values of `demo --side`."""

    left = "left"
    right = "right"
    none = "none"


@app.callback(invoke_without_command=True)
def handle_global_options(
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Measures each side of a face from video. Research software, not a medical device."""
    if version:
        print(f"hemiflow {hemiflow.__version__}")
        raise typer.Exit


@app.command("demo")
def run_demo(
    side: Annotated[Side, typer.Option(case_sensitive=False, help="The weak side.")] = Side.left,
    strength: Annotated[
        float, typer.Option(min=0, max=1, help="The weak side's movement as a fraction of the other's.")
    ] = 0.4,
    out: Annotated[Path | None, typer.Option(help="A new directory for the results.")] = None,
    headless: Annotated[
        bool, typer.Option("--headless", help="Run at full speed and open no socket.")
    ] = False,
    keep_going: Annotated[bool, typer.Option("--keep-going", help="Repeat until Ctrl-C.")] = False,
) -> None:
    """Examine a simulated subject on the dashboard, and write the report."""
    from hemiflow.console import run_with_progress
    from hemiflow.demo import format_side_comparison
    from hemiflow.face.movements import EXAMINATION_MOVEMENTS

    movements = ",".join(["turn_left", *EXAMINATION_MOVEMENTS])
    params = {
        "source": f"simulated:side={side},strength={strength},repeat={keep_going},movements={movements}",
        "protocol": "simulated",
        "autostart": True,
        "realtime": not headless,
        "open_browser": True,
    }
    plan = hemiflow.Graph.load("assess").build_plan(params | ({"out": str(out)} if out else {}))
    run_with_progress(plan)
    if plan.output_directory and (plan.output_directory / "report.json").exists():
        print("", *format_side_comparison(plan.output_directory / "report.json"), sep="\n")


@app.command("run")
def run_graph(
    graph: GraphName,
    assignments: Assignments = None,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print errors only.")] = False,
) -> None:
    """Run a graph, as in: hemiflow run measure source=clip.mp4 out=results/first"""
    from hemiflow.console import run_with_progress

    run = run_with_progress(
        hemiflow.Graph.load(graph).build_plan(_parse_assignments(assignments)), quiet=quiet
    )
    # A stop is the normal end of a live session, but means that a file was not fully processed.
    if run.state == "stopped" and not run.merger.is_live:
        raise typer.Exit(EXIT_STOPPED)


@app.command("check")
def check_graph(
    graph: GraphName,
    assignments: Assignments = None,
    channels: Annotated[bool, typer.Option("--channels", help="List each node's channels.")] = False,
) -> None:
    """Report every error in a graph, without opening a camera or loading a model."""
    from hemiflow.engine.items import format_kind

    plan = hemiflow.Graph.load(graph).build_plan(
        _parse_assignments(assignments), allow_missing_parameters=True
    )
    print(f"{plan.name}: no errors found.")
    if plan.unchecked_nodes:
        print(
            f"Provide the required parameters to check these nodes fully: {', '.join(plan.unchecked_nodes)}"
        )
    for reason, names in plan.omitted_nodes.items():
        print(f"{reason}, so these nodes are omitted: {', '.join(names)}.")
    if plan.param_help:
        width = max(map(len, plan.param_help))
        print(
            "Parameters:",
            *(f"  {name:<{width}}  {help_text}" for name, help_text in plan.param_help.items()),
            sep="\n",
        )
    for stream in {edge.stream.name: edge.stream for edge in plan.ports.values() if channels}.values():
        print(f"{stream.name} outputs {format_kind(stream.kind)}")
        for name, unit in stream.channels:
            print(f"  {name}  {unit}".rstrip())


@app.command("report")
def write_report(
    directories: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="One subject's results from `assess`.")
    ],
    out: Annotated[
        Path | None, typer.Option(help="A new directory. By default results/recovery_DATE_TIME.")
    ] = None,
) -> None:
    """Chart one subject's recovery across visits, with a CSV of one row per visit."""
    from hemiflow.reports.recovery import write_recovery_report

    print(
        "Results:",
        ", ".join(map(str, write_recovery_report(directories, out or _make_default_directory("recovery")))),
    )


@app.command("train")
def train_classifier(
    recipe: Annotated[
        str,
        typer.Argument(
            metavar="RECIPE",
            help="A YAML file, or symmetry-29, fused-detect, fused-grade, fau-ensemble, movement, eye-score, "
            "sides or sides-examination.",
        ),
    ],
    labels: Annotated[
        Path, typer.Argument(metavar="LABELS.csv", help="Columns: path, label, subject, steps, mirrored.")
    ],
    out: Annotated[
        Path | None, typer.Option(help="A new directory. By default results/RECIPE_DATE_TIME.")
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column that holds the labels.")
    ] = None,
    merge: Annotated[
        list[str] | None, typer.Option(metavar="CLASS=A,B", help="Treat labels A and B as one class.")
    ] = None,
    skip: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="Exclude the rows with this label.")
    ] = None,
    features: Annotated[
        str | None, typer.Option(metavar="NAME", help="A feature group of the recipe.")
    ] = None,
    preparation: Annotated[
        str | None, typer.Option(metavar="NAME", help="A preparation of the recipe.")
    ] = None,
    classifier: Annotated[
        str | None, typer.Option(metavar="NAME", help="A classifier of the recipe.")
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Run the paper's full grids and comparisons.")] = False,
    shuffle: Annotated[
        bool, typer.Option("--shuffle", help="A control: shuffle the labels, and write no model.")
    ] = False,
    cache: Annotated[
        Path | None, typer.Option(help="The feature cache. By default a directory next to LABELS.csv.")
    ] = None,
) -> None:
    """Train a classifier on labelled videos, photos or tables, and evaluate it on unseen subjects."""
    from hemiflow.training.outputs import format_summary

    gc.enable()
    out = out or _make_default_directory(Path(recipe).stem)
    report = hemiflow.train(
        recipe,
        labels,
        out,
        cache=cache,
        progress=True,
        label=label,
        merge=merge or (),
        skip=skip or (),
        features=features,
        preparation=preparation,
        classifier=classifier,
        full=full,
        shuffle=shuffle,
    )
    print(format_summary(report, out))


@app.command("cohort")
def generate_cohort(
    out: Annotated[Path, typer.Argument(metavar="DIR", help="A new directory.")],
    subjects: Annotated[int, typer.Option(min=1, max=10_000, help="The number of subjects.")] = 48,
    seed: Annotated[
        int, typer.Option(min=0, max=100_000, help="The random seed that selects the subjects.")
    ] = 0,
) -> None:
    """Write a simulated, labelled cohort on which every recipe can be tested."""
    from hemiflow.training.cohort import write_cohort

    gc.enable()
    labels = write_cohort(out, subjects, seed)
    print(f"{subjects} simulated subjects are in {out}. Try: hemiflow train fau-ensemble {labels}")


@app.command("serve")
def run_fleet(
    fleet: Annotated[
        Path, typer.Argument(metavar="FLEET.yaml", help="The sessions, and where they are served.")
    ],
) -> None:
    """Run many sessions behind one address, with a wall that shows them all."""
    from hemiflow.fleet.serve import serve_fleet

    gc.enable()
    serve_fleet(fleet)


@app.command("nodes")
def show_node_types(
    node_type: Annotated[
        str | None, typer.Argument(metavar="[TYPE]", help="Show this type's settings.")
    ] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the full reference.")] = False,
) -> None:
    """List the node types, or describe one."""
    from rich.console import Console
    from rich.markdown import Markdown

    from hemiflow import reference

    if markdown:
        print(reference.render_reference_markdown())
    elif node_type:
        try:
            Console().print(Markdown(reference.render_node_markdown(reference.describe_node_type(node_type))))
        except SettingError as error:
            raise InputError(f"A node {error}") from None
    else:
        rows = (
            f"| `{node.name}` | {' '.join(node.summary.split())} |"
            for node in reference.describe_node_types()
        )
        Console().print(Markdown("\n".join(["| Type | Description |", "|---|---|", *rows])))


@app.command("cameras")
def show_cameras() -> None:
    """List the cameras attached to this computer."""
    from hemiflow.media.cameras import list_cameras

    lines = [f"source=webcam:{index}  {camera.name}" for index, camera in enumerate(list_cameras())]
    print("\n".join(lines) or "No camera was found.")


@app.command("schema")
def print_schema() -> None:
    """Print the JSON Schema of graph files, for completion and checks in an editor."""
    import json

    from hemiflow.reference import build_json_schema

    print(json.dumps(build_json_schema(), indent=1))


@models_app.command("fetch")
def download_models() -> None:
    """Download the face models now, as for a machine that will be offline."""
    from hemiflow.face.tracking.model_files import fetch_models

    print(f"The models are in {fetch_models()}")


app.add_typer(models_app, name="models")


def _make_default_directory(name: str) -> Path:
    return Path(f"results/{name}_{time.strftime('%Y-%m-%d_%H-%M-%S')}")


def _parse_assignments(assignments: list[str] | None) -> dict[str, str]:
    params: dict[str, str] = {}
    for assignment in assignments or ():
        name, separator, value = assignment.partition("=")
        if not separator or not name.isidentifier():
            raise InputError(
                f'Argument "{redact_secrets(assignment)}" is not NAME=VALUE, as in source=clip.mp4. '
                "Quote a path that contains spaces."
            )
        if params.setdefault(name, value) != value:
            raise InputError(f'Parameter "{name}" is assigned twice, with different values.')
    return params


def main() -> None:
    """Run the command line. An error prints one message and exits with one of the `EXIT_` codes."""
    # NumPy's thread pool busy-waits after each small matrix product, on a core that the decoder needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Garbage collection during imports and at exit finds nothing, and delays both.
    gc.disable()
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    configure_cli_logging()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="hemiflow")
    except Exception as error:
        if os.environ.get("HEMIFLOW_TRACEBACK"):
            raise
        hint = (
            "" if isinstance(error, HemiflowError) else "\nSet HEMIFLOW_TRACEBACK=1 to print the traceback."
        )
        print(f"{format_exception(error)}{hint}", file=sys.stderr)
        exit_codes = {GraphError: EXIT_INVALID_GRAPH, TruncatedInputError: EXIT_PARTIAL}
        sys.exit(exit_codes.get(type(error), EXIT_FAILED))
