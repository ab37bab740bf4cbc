"""Tests of the visit report and the recovery report, on results of the `assess` graph."""

import json
import re
import shutil

import pytest
from helpers.cli import run_cli
from helpers.files import read_csv_rows, read_manifest, write_dedented_text

from hemiflow import Graph, HemiflowError
from hemiflow.face.examination.animation_units import ANIMATION_UNIT_NAMES
from hemiflow.reports.recovery import read_visits, render_recovery_page

STEPS_CSV = "movement,start_s,end_s\nbrow_raise,0,3\neye_closure,3,6\nsmile,6,9\nrest,9,12\n"
MARKUP = "=<script>alert(1)</script>"


def read_report(directory):
    return json.loads((directory / "report.json").read_text())


@pytest.fixture(scope="module")
def visits(tmp_path_factory):
    """The results directories of three visits of a recovering subject, with rest last and four movements missing."""
    directory = tmp_path_factory.mktemp("visits")
    graph = Graph.load(
        "assess",
        steps=write_dedented_text(directory / "steps.csv", STEPS_CSV),
        subject=MARKUP,
        notes=MARKUP,
        grade=MARKUP,
    )
    for index, (strength, extra_parameters) in enumerate(
        [(0.1, {"stills": True}), (0.65, {}), (0.65, {"pupil_distance_mm": 75})]
    ):
        source = f"simulated:right,strength={strength},rate=10,movements=brow_raise,eye_closure,smile,rest"
        graph.run(source=source, out=directory / str(index), date=f"2026-0{index + 1}-15", **extra_parameters)
    return [directory / str(index) for index in range(3)]


def test_visit_report_contains_finding_and_missing_movements(visits):
    report, page = read_report(visits[0]), (visits[0] / "report.html").read_text()
    assert report["affected_side"] == "right"
    assert report["category"] == "right_severe"
    assert report["simulated"] is True
    assert report["movements"]["whistle"]["status"] == "missing"
    assert page.index("Right, severe") < page.index("<svg")
    for expected_text in (
        "not a medical device",
        "not been validated",
        "simulated",
        "2026-01-15",
        "Missing.",
    ):
        assert expected_text in page
    assert "None" not in page


def test_visit_page_is_self_contained_and_escaped_with_stills_only_if_enabled(visits):
    with_stills, without_stills = ((visit / "report.html").read_text() for visit in visits[:2])
    assert with_stills.count("data:image/jpeg") == 4
    assert without_stills.count("data:image") == 0
    assert "<script" not in with_stills
    assert with_stills.count("&lt;script&gt;") == 4
    assert not re.search(r'(src|href)="(?!data:)|url\(', with_stills)


def test_offline_assess_starts_no_server_and_is_undetermined_without_movement(tmp_path, capsys):
    Graph.load("assess").run(source="simulated:none,movements=rest,rate=10", out=tmp_path)
    assert read_report(tmp_path)["category"] == "undetermined"
    assert read_manifest(tmp_path)["status"] == "complete"
    assert read_report(tmp_path)["reasons"][0] in (tmp_path / "report.html").read_text().replace("&#39;", "'")
    assert "http" not in capsys.readouterr().err


def test_urgent_warning_precedes_category_if_forehead_is_spared(tmp_path):
    Graph.load("assess").run(source="simulated:strength=0.2,forehead_spared=true,rate=10", out=tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert page.index('class="box urgent"') < page.index('class="category"')


def test_report_is_written_for_animation_unit_table(tmp_path):
    units_by_movement = {
        "brow_raise": {4: -0.1, 5: -0.8},
        "eye_closure": {2: 0.1, 3: 0.9},
        "smile": {6: 0.1, 7: 0.8},
        "rest": {},
    }
    rows = [
        ",".join(
            map(
                str,
                [
                    3 * step_index + sample_index / 10,
                    *(units.get(unit_number, 0) for unit_number in range(1, len(ANIMATION_UNIT_NAMES) + 1)),
                ],
            )
        )
        for step_index, units in enumerate(units_by_movement.values())
        for sample_index in range(30)
    ]
    table = write_dedented_text(
        tmp_path / "units.csv",
        "\n".join(["time_s," + ",".join(f"FAU{number}" for number in range(1, 18)), *rows]),
    )
    graph = Graph().add("units", "table", path=table).add("controls", "commands")
    graph.add(
        "protocol",
        "protocol",
        ["units", "controls"],
        steps=write_dedented_text(tmp_path / "steps.csv", STEPS_CSV),
    )
    graph.add("examination", "examination", ["units", "protocol"]).add(
        "report", "report", "examination", folder=tmp_path
    ).run()
    assert read_report(tmp_path)["category"] == "left_severe"
    assert read_report(tmp_path)["gaber"]["grades"]["smile"] == pytest.approx({"left": 1, "right": 8})
    assert read_visits([tmp_path])[0]["smile_left_mm"] is None


def test_recovery_report_sorts_rescales_and_marks_significant_changes(visits, tmp_path):
    process = run_cli("report", *reversed(visits), "--out", tmp_path)
    assert process.returncode == 0, process.stderr
    first_row, second_row, third_row = rows = read_csv_rows(tmp_path / "recovery.csv")
    assert [row["category"] for row in rows] == ["right_severe", "right_mild", "right_mild"]
    assert [row["smile_right_change"] for row in rows] == ["", "up", "none"]
    assert [row["smile_left_change"] for row in rows] == ["", "none", "none"]
    assert {row["pupil_distance_mm"] for row in rows} == {"75"}
    assert float(second_row["smile_left_mm"]) == pytest.approx(float(third_row["smile_left_mm"]), abs=0.2)
    assert first_row["subject"] == f"'{MARKUP}"
    assert first_row["whistle_left_mm"] == ""
    assert "<script" not in (tmp_path / "recovery.html").read_text()
    assert "never overwritten" in run_cli("report", *visits, "--out", tmp_path).stderr


def test_recovery_page_warns_if_latest_visit_has_no_ratio(visits, tmp_path):
    assert "latest visit gave no share" not in render_recovery_page(read_visits(visits))
    bilateral_overrides = {
        "date": "2026-09-01",
        "category": "bilateral",
        "share_percent": None,
        "finding": "Both are weak.",
    }
    (tmp_path / "report.json").write_text(json.dumps(read_report(visits[0]) | bilateral_overrides))
    page = render_recovery_page(read_visits([*visits, tmp_path]))
    assert page.index("latest visit gave no share") < page.index("Both are weak.") < page.index("<svg")


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"subject": "other"}, "different subjects"),
        ({"subject": None}, "no id"),
        ({"simulated": False}, "simulated"),
        ({"format": 9}, "newer"),
        ({"movements": 1}, "corrupt"),
    ],
)
def test_read_visits_rejects_incompatible_or_invalid_report(visits, tmp_path, overrides, expected_message):
    other_visit = shutil.copytree(visits[1], tmp_path / "other")
    (other_visit / "report.json").write_text(json.dumps(read_report(other_visit) | overrides))
    with pytest.raises(HemiflowError, match=expected_message):
        read_visits([visits[0], other_visit])
