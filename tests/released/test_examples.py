"""Runs the Python and YAML examples of release 0.1.0 that need no server."""

import runpy
import shutil
import subprocess
import sys
import tomllib

import numpy as np
import pytest

from hemiflow import Event, Face, Graph
from hemiflow.face.simulation.script import examination
from hemiflow.face.simulation.simulation import Simulation
from hemiflow.face.simulation.subject import Subject


def run_python(*arguments):
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_python_graph_example_prints_eyelid_speed_for_each_frame(copy_examples, capsys, tmp_path):
    copy_examples("python")
    runpy.run_path("running_a_graph.py")
    rows = np.loadtxt(capsys.readouterr().out.splitlines())
    assert rows[:, 0] == pytest.approx(np.arange(150) / 30)
    assert np.nanmin(rows[:, 1]) < -10  # A blink.
    assert (tmp_path / "results/speed/frames.csv").is_file()


def test_python_function_and_class_nodes_write_their_channels(
    copy_examples, run_cli, read_rows, inputs_directory, tmp_path
):
    copy_examples("python")
    run_cli(["run", "mine.yaml", f"source={inputs_directory}/landmarks.csv", "out=out"])
    gaps = np.array(
        [[row["eye_gap_left_mm"], row["eye_gap_right_mm"]] for row in read_rows(tmp_path / "out/frames.csv")],
        float,
    )
    last_row = read_rows(tmp_path / "out/mine.csv")[-1]
    assert float(last_row["left_share"]) == pytest.approx(100 * gaps[-1, 0] / gaps[-1].sum(), abs=1e-3)
    assert float(last_row["eye_gap_left_mm"]) == pytest.approx(gaps[:, 0].max(), abs=1e-3)


def test_python_source_and_sink_print_three_taps(copy_examples, run_cli):
    copy_examples("python")
    output = run_cli(["run", "taps.yaml", "--quiet"]).stdout
    assert output.splitlines() == ["tap 1 at 0.35 s", "tap 2 at 1.35 s", "tap 3 at 2.35 s"]


def test_python_testing_example_produces_running_maximum(copy_examples):
    copy_examples("python")
    assert (
        run_python("-c", "from testing_a_node import rows; print([row['x'] for row in rows])")
        == "[3.0, 3.0]\n"
    )


def test_python_entry_point_registers_node_type(copy_examples, run_cli, api, tmp_path):
    copy_examples("python")
    groups = tomllib.loads((tmp_path / "entry_point.toml").read_text())["project"]["entry-points"]
    group = api["entry_point_group"]
    package, metadata = tmp_path / "site/my_package", tmp_path / "site/my_package-1.dist-info"
    package.mkdir(parents=True)
    metadata.mkdir()
    shutil.copy("my_nodes.py", package / "nodes.py")
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: my_package\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(f"[{group}]\nhighest = {groups[group]['highest']}\n")
    result = run_cli(["nodes", "highest"], environment={"PYTHONPATH": str(package.parent)})
    assert "The highest value so far." in result.stdout


def test_tutorial_test_passes(copy_examples):
    copy_examples("tutorial")
    script = "import test_motion; test_motion.test_only_the_region_counts(); print('passed')"
    assert run_python("-c", script) == "passed\n"


def test_tutorial_nodes_command_lists_settings(copy_examples, run_cli, get_command):
    copy_examples("tutorial")
    assert "least_change" in run_cli(get_command("tutorial/nodes")).stdout


def test_tutorial_check_command_lists_channels(copy_examples, run_cli, get_command):
    copy_examples("tutorial")
    assert "motion_mean" in run_cli(get_command("tutorial/check")).stdout


def test_tutorial_run_parameters_pass_check(copy_examples, run_cli, get_command):
    copy_examples("tutorial")
    assert "motion_mean" in run_cli(["check", *get_command("tutorial/run")[1:], "--channels"]).stdout


def test_tutorial_graph_alerts_on_motion_in_region(
    copy_examples, run_cli, get_command, read_rows, inputs_directory, start_webhook_receiver, api, tmp_path
):
    copy_examples("tutorial")
    with start_webhook_receiver() as (url, bodies):
        run_cli(get_command("tutorial/run", source=inputs_directory / "door.mp4", webhook=url))
    [output_directory] = tmp_path.glob("results/door_*")
    assert len(read_rows(output_directory / "motion.csv")) == 120
    [alert] = read_rows(output_directory / "alerts.csv")
    assert 3 <= float(alert["start_s"]) < 3.5
    assert [body["end"] is None for body in bodies.queue] == [True, False]
    assert set(api["websocket"]["webhook_fields"]) <= set(bodies.queue[0])


def test_graphs_check_command_lists_channels_without_parameters(copy_examples, run_cli, get_command):
    copy_examples("graphs")
    assert "limit" in run_cli(get_command("graphs/check")).stdout


def test_graphs_winks_example_finds_one_sided_closure(
    copy_examples, run_cli, get_command, read_rows, tmp_path
):
    copy_examples("graphs")
    run_cli(get_command("graphs/run", source="simulated:rate=4,movements=rest,eye_closure"))
    wink = read_rows(tmp_path / "results/winks/winks.csv")[-1]
    assert wink["event"] == "wink"
    assert 3 < float(wink["start_s"]) < 4.5


def test_graphs_two_cameras_example_aligns_subgraphs(copy_examples, read_rows, inputs_directory, tmp_path):
    copy_examples("graphs")
    table = inputs_directory / "landmarks.csv"
    manifest = Graph.load("two_cameras.yaml").run(front=table, side=table, out="out")
    assert {"front/face", "front/measures", "lids/calm", "lids/speed"} <= set(manifest["nodes"])
    rows = read_rows(tmp_path / "out/both.csv")
    side_rows = read_rows(tmp_path / "out/side/frames.csv")
    assert len(rows) == 45
    assert float(rows[5]["eye_gap_left_mm"]) == pytest.approx(
        float(side_rows[5]["eye_gap_left_mm"]), abs=1e-3
    )
    assert float(rows[5]["eye_gap_left_mm_per_s"]) == pytest.approx(0, abs=1)


def test_alerts_ratios_example_finds_three_blinks(copy_examples, read_rows, inputs_directory, tmp_path):
    copy_examples("alerts")
    Graph.load("ratios.yaml").run(table=inputs_directory / "ratios.csv", out="out")
    times = [float(row["deepest_s"]) for row in read_rows(tmp_path / "out/blinks.csv")]
    assert times == pytest.approx([2.1, 5.1, 8.1], abs=0.05)


def test_live_dashboard_node_serves_any_graph(copy_examples, inputs_directory, tmp_path):
    copy_examples("live")
    header = f"nodes:\n  ratios: {{type: table, path: '{inputs_directory}/ratios.csv', rate: 30}}\n"
    (tmp_path / "graph.yaml").write_text(header + (tmp_path / "dashboard_node.yaml").read_text())
    assert Graph.load("graph.yaml").run()["nodes"]["dashboard"]["items"] == 300


def test_examination_protocol_example_produces_german_prompts(copy_examples, inputs_directory):
    copy_examples("examination")
    graph = Graph.load("assess", protocol="german_protocol.yaml", autostart=True, out="out")
    events = list(graph.stream("protocol.prompts", source=inputs_directory / "landmarks.csv"))
    assert {type(event) for event in events} == {Event}
    texts = [value for event in events for value in event.details.values()]
    assert "Entspannen. Wenn ich jetzt sage: Drehen Sie den Kopf nach links." in texts


def test_measures_example_measures_resting_droop(examples_directory):
    variables = runpy.run_path(str(examples_directory / "measures/measure_a_face.py"))
    assert variables["values"]["asymmetry_mouth_corner_y_mm"] == pytest.approx(-1.5, abs=1)
    assert variables["placed"].points_mm.shape == (478, 3)
    assert variables["placed"].points_mm[291][0] > 15  # The left mouth corner.
    assert variables["fault"] == 0


def test_simulation_example_prints_true_mouth_corner_height(examples_directory, capsys):
    variables = runpy.run_path(str(examples_directory / "simulation/run_a_simulation.py"))
    assert float(capsys.readouterr().out) == pytest.approx(-18.182, abs=0.01)
    assert (variables["frame"].width, variables["frame"].height) == (640, 480)


def test_simulation_renderer_example_draws_requested_eye_gaps(examples_directory):
    variables = runpy.run_path(str(examples_directory / "simulation/render_a_picture.py"))
    assert variables["prompt"].shape == (640, 480, 3)
    assert variables["rgb"].shape == (640, 480, 3)
    truth = variables["renderer"].truth(variables["two_mm"])
    assert truth["eye_gap_left_mm"] == pytest.approx(2, abs=0.05)
    assert truth["eye_gap_right_mm"] == pytest.approx(0, abs=0.05)


def test_simulation_timing_command_prints_a_time(get_command):
    arguments = [argument.replace("720", "2") for argument in get_command("simulation/speed")]
    assert "per loop" in run_python(*arguments)


def test_grading_example_finds_moderate_left_weakness(examples_directory, api):
    simulation = Simulation(Subject("left"), examination(["rest", "brow_raise", "smile"]))
    faces = [Face.from_68(index / 10, simulation.landmarks(index / 10)) for index in range(90)]
    result = runpy.run_path(str(examples_directory / "grading/examiner.py"), {"faces": faces})["result"]
    assert set(api["examination_result_keys"]) <= set(result)
    assert result["category"] == "left_moderate"
    assert result["share_percent"] == pytest.approx(40, abs=5)
    assert result["steps_from"] == "given"
