"""Tests of graph compilation: diagnostics, parameters, includes and redaction."""

import pytest
from helpers.files import read_csv_rows, read_manifest, write_dedented_text

from hemiflow import Graph, GraphError, HemiflowError

TABLE_CSV = "time_s,left_mm,right_mm\n0,1,5\n1,2,7\n2,4,9\n"
SOURCE_YAML = "nodes:\n  rows: {type: table, path: in.csv}\n"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_dedented_text(tmp_path / "in.csv", TABLE_CSV)
    return tmp_path


@pytest.fixture
def load_graph(working_directory):
    return lambda text, name="my.yaml": Graph.load(write_dedented_text(working_directory / name, text).name)


@pytest.fixture
def collect_errors(load_graph):
    def check_graph(text, **params):
        with pytest.raises(GraphError) as exc_info:
            load_graph(text).check(**params)
        return exc_info.value.mistakes

    return check_graph


def test_check_reports_all_errors_with_line_numbers(collect_errors):
    errors = collect_errors("""
        version: 1
        params:
          source:
        nodes:
          video: {type: video, uri: "${source}"}
          face: {type: face_traker, in: video}
          measures: {type: facial_measures, in: face}
          recent:
            type: rolling
            in: measures
            channels: [eye_gap_lft_mm, "nose_*"]
            window: 5s
          slow: {type: rolling, in: mesures, windw: 5s, stats: [mean, sd]}
          table: {type: csv, in: video, path: "${sorce}"}
    """)
    assert (
        errors[0]
        == 'my.yaml:6: node "face" has type "face_traker", which does not exist.\nDid you mean "face_tracker"?'
    )
    assert errors[1] == (
        'my.yaml:11: node "recent" requires channel "eye_gap_lft_mm", which "measures" does not produce.\n'
        'Did you mean "eye_gap_left_mm"?'
    )
    other_errors = "\n".join(errors[2:])
    for expected in ('"nose_*"', 'mean "measures"', 'mean "window"', 'mean "std"', 'mean "source"'):
        assert expected in other_errors
    assert len(errors) == 7, errors


@pytest.mark.parametrize(
    ("node_yaml", "expected"),
    [
        ("a: {type: smooth, in: b}\n  b: {type: smooth, in: a}", "is in a cycle"),
        ("a: {type: smooth, in: a}", "is in a cycle: a -> a"),
        ("a: {type: smooth}", 'needs "in"'),
        ("a: {in: rows}", 'has no "type"'),
        ("a: smooth", 'has no "type"'),
        ("a: {type: , in: rows}", 'has no "type"'),
        ("a: {type: [smooth], in: rows}", "neither"),
        ("a: {type: facial_measures, in: rows}", 'expects faces, but "rows" outputs signals'),
        ("a: {type: smooth, in: rows.other}", "no such output"),
        ("a: {type: table, path: in.csv, in: rows}", 'does not accept "in"'),
        ("a: {type: table, path: im.csv}", 'Did you mean "in.csv"'),
        ("a: {type: rolling, in: rows, window: 5}", '"5s" for seconds or "5 samples"'),
        ("a: {type: rolling, in: rows, window: 5 parsecs}", "expected a time"),
        ("a: {type: rolling, in: rows, window: 999999999 samples}", "200,000"),
        ("a: {type: rolling, in: rows}", 'needs the setting "window"'),
        ("a: {type: smooth, in: rows, over: -1s}", "greater than 0"),
        ("a: {type: smooth, in: rows, over: 1s, over: 2s}", "already defined on line 3"),
        ("rows: {type: smooth, in: rows}", "already defined on line 2"),
        ("a: {type: smooth, in: [rows, rows]}", "two channels"),
        ("a: {type: smooth, in: rows, when: perhaps}", "true or false"),
        ("a: {type: threshold, in: rows, channel: '*', above: 1}", "needs one channel"),
        ("a: {type: threshold, in: rows, channel: left_mm, above: 1, release: 2}", '"release" below 1'),
        ("a: {type: csv, in: rows, path: '{out}/a.csv'}", "write ${out}"),
        ("a: {type: derive, in: rows, channels: {x: max(left_mm, 1)}}", "Put quotes"),
        ("a: {type: tumbling, in: rows, window: 1s}\n  b: {type: select, in: [rows, a]}", '"align"'),
        ("a.b: {type: smooth, in: rows}", "needs a name"),
        ("a: {type: csv, in: rows, path: ${out}/a.csv}", "quotes"),
        ("a: {type: select, in: rows, channels: [*_mm]}", "quotes"),
        ("\ta: {type: smooth, in: rows}", "tabs"),
        ("a: {type: smooth, in: rows", "not valid YAML"),
        ("a: {type: 'custom:Node', in: rows}", "custom.py does not exist"),
        ("a: {graph: mesure}", 'Did you mean "measure"'),
        ("a: {graph: measure}", 'parameter "source" needs a value'),
        ("a: {graph: my.yaml}", "references itself"),
    ],
)
def test_check_reports_line_and_cause_for_invalid_node(collect_errors, node_yaml, expected):
    [first_error, *_] = collect_errors(f"{SOURCE_YAML}  {node_yaml}\n")
    assert first_error.startswith(("my.yaml:3: ", "my.yaml:4: "))
    assert expected in first_error


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "needs"),
        ("- a", "needs"),
        ("version: 1", "no nodes"),
        ("version: 2\n" + SOURCE_YAML, "version 1, not 2"),
        ("node: {}", 'Did you mean "nodes"'),
        ("nodes:\n  - type: table", "no dashes"),
        ("params:\n  a: {defualt: 1}\n" + SOURCE_YAML, 'Did you mean "default"'),
        (
            SOURCE_YAML + "  a: {type: csv, in: rows, path: x}\n  b: {type: csv, in: rows, path: ./x}",
            'which "a" also writes',
        ),
        (SOURCE_YAML + "  b: {type: table, path: in.csv}\n  c: {type: smooth, in: [rows, b]}", '"align"'),
        (
            "a: &a [x, x]\n"
            + "".join(
                f"{name}: &{name} [{f'*{previous}, ' * 9}]\n"
                for previous, name in zip("abcdefg", "bcdefgh", strict=True)
            ),
            "aliases",
        ),
        ("a: &a [*a]", "depth"),
        ("a: " + "[" * 500 + "]" * 500, "depth"),
        ("#" * 300_000, "limit"),
        (
            "params:\n  p0: xxxxxxxxxx\n"
            + "".join(f"  p{index + 1}: '{f'${{p{index}}}' * 9}'\n" for index in range(20))
            + SOURCE_YAML,
            "limit",
        ),
    ],
    ids=range(14),
)
def test_check_rejects_invalid_document(collect_errors, text, expected):
    assert expected in "\n".join(collect_errors(text))


def test_scalar_is_parsed_by_setting_type(load_graph):
    graph = load_graph(f"""{SOURCE_YAML}
  named: {{type: select, in: rows, channels: left_mm, rename: {{left_mm: on}}, prefix: 0123}}
  over: {{type: threshold, in: named, channel: 0123on, above: 1e-3, hold: 0:01, event: 1:30, when: on}}
""")
    event = next(graph.stream("over"))
    assert event.name == "1:30"
    assert event.time == 1.0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_load_decodes_common_encodings_with_crlf(working_directory, encoding):
    text = f"{SOURCE_YAML}  a: {{type: select, in: rows, prefix: é}}\n"
    (working_directory / "g.yaml").write_text(text, encoding, newline="\r\n")
    assert Graph.load("g.yaml").check()["a"].names == ["éleft_mm", "éright_mm"]


def test_check_resolves_parameter_defaults_anchors_and_conditions(load_graph):
    graph = load_graph("""
        params:
          side: left
          channel: {default: "${side}_mm"}
          smoothed: {default: no}
        nodes:
          rows: {type: table, path: in.csv}
          one: &one {type: select, in: rows, channels: "${channel}"}
          two: {<<: *one, prefix: "$${x}"}
          smoothed_one: {type: smooth, in: one, when: "${smoothed}"}
          speed: {type: derivative, in: smoothed_one}
    """)
    assert list(graph.check()) == ["rows", "one", "two"]
    streams = graph.check(side="right", smoothed="yes")
    assert streams["speed"].names == ["right_mm_per_s"]
    assert streams["two"].names == ["${x}right_mm"]
    with pytest.raises(GraphError, match=r'no parameter "sid"\.\nDid you mean "side"'):
        graph.check(sid="right")


def test_run_fails_without_required_parameter(working_directory):
    with pytest.raises(GraphError, match="source=VALUE"):
        Graph.load("measure").run()
    assert not (working_directory / "results").exists()


def test_run_expands_include_and_repeated_subgraph(load_graph, working_directory):
    (working_directory / "parts").mkdir()
    load_graph("params: {file: in.csv}\nnodes:\n  rows: {type: table, path: '${file}'}", "base.yaml")
    write_dedented_text(working_directory / "parts/scaled.yaml", """
        params: {by: , name: }
        nodes:
          rows: {type: derive, in: input, channels: {x: "left_mm * ${by}"}}
          named: {type: select, in: rows, rename: {x: "${name}"}}
    """)  # fmt: skip
    load_graph("""
        include: base.yaml
        nodes:
          double: {graph: parts/scaled.yaml, in: rows, by: 2, name: twice}
          triple: {graph: parts/scaled.yaml, in: rows, by: 3, name: thrice}
          table: {type: csv, in: [double, triple, triple/rows], path: out.csv}
    """).run(file="in.csv")
    assert read_csv_rows(working_directory / "out.csv")[-1] == {
        "time_s": "2",
        "twice": "8",
        "thrice": "12",
        "x": "12",
    }


def test_secrets_are_passed_to_node_and_redacted_in_manifest(load_graph, working_directory, monkeypatch):
    graph = load_graph(
        f"""params: {{out: , camera: }}\n{SOURCE_YAML}  a: {{type: select, in: rows, prefix: "${{env:KEY}}"}}"""
    )
    assert "rows" in graph.check()
    with pytest.raises(GraphError, match='environment variable "KEY"'):
        graph.run(out="o", camera="x")
    monkeypatch.setenv("KEY", "hunter2")
    assert "hunter2left_mm" in next(
        graph.stream("a", out="o", camera="rtsp://me:p@ss/w#rd@camera.test/key9?t=k3")
    )
    manifest_text = (working_directory / "o/run.json").read_text()
    assert not any(secret in manifest_text for secret in ("hunter2", "p@ss", "w#rd", "key9", "k3"))
    assert read_manifest(working_directory / "o")["graph"]["nodes"]["a"]["settings"]["prefix"] == "${env:KEY}"


def test_plan_redacts_parameter_used_in_secret_setting(load_graph):
    graph = load_graph(
        "params: {login: , api_token: }\nnodes: {a: {type: rtsp, url: 'rtsp://camera.test', password: '${login}'}}"
    )
    plan = graph.build_plan({"login": "hunter2", "api_token": "hunter3"})
    assert "hunter" not in str([plan.params, plan.nodes])


def test_load_suggests_closest_name_for_unknown_graph():
    with pytest.raises(HemiflowError, match='Did you mean "measure"'):
        Graph.load("mesure")


@pytest.mark.parametrize(
    ("node_yaml", "expected"),
    [
        ("a:\n  type: smooth", "Indent its settings"),
        ("a:\n    type: smooth\n    in: rows\n    b: {type: smooth}", "indent it less"),
        ("\na: {type: smooth}", 'indent it under "nodes:"'),
        ("a: {type:smooth}", "space after each colon"),
        ("a: {Type: smooth}", 'Is "Type" a typo'),
        ("a: {type: smooth, input: rows}", 'Did you mean "in"'),
        ("a: {type: my_file.Thing}", '"my_file:Thing"'),
        ("a: {type: csv, in: rows, path: \u201cout.csv\u201d}", "curly quotes"),
        ('a: {type: csv, in: rows, path: "C:\\temp\\new.csv"}', "single quotes"),
        ('a: {type: csv, in: rows, path: "C:\\Users\\a.csv"}', "single quotes"),
        ("a: {type: select, in: rows, prefix: !secret name}", "as a tag"),
    ],
    ids=range(11),
)
def test_check_reports_hint_for_yaml_typo(collect_errors, node_yaml, expected):
    assert expected in "\n".join(collect_errors(f"{SOURCE_YAML}  {node_yaml}\n"))


@pytest.mark.filterwarnings("error")
def test_load_accepts_redefined_anchor_without_warning(load_graph):
    text = SOURCE_YAML + (
        "  a: {type: &t select, in: rows}\n  b: {type: &t smooth, in: rows}\n  c: {type: *t, in: b}"
    )
    assert load_graph(text).build_plan({}).nodes["c"].type_name == "smooth"
