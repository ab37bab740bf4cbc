import pytest

from hemiflow import Graph, GraphError

URL = "rtsp://user:hunter2@camera.test/stream"
SOURCE = "source: {type: simulated}"


@pytest.mark.parametrize(
    "node",
    [
        "type: rtsp, url: 'rtsp://camera.test', password: [hunter2]",
        "type: rtsp, url: 'rtsp://camera.test', password: {hunter2}",
        "type: websocket, in: source, token: [hunter2]",
        "type: webhook, in: source, url: [hunter2]",
        f"type: websocket, in: source, origins: '{URL}*'",
        f"type: face_tracker, in: '{URL}'",
        "type: face_tracker, in: 'rtsp://user:hunter2.x@camera.test'",
        f"graph: '{URL}'",
        f"type: '{URL}'",
    ],
)
def test_graph_error_does_not_contain_misplaced_or_mistyped_secret(tmp_path, node):
    (tmp_path / "graph.yaml").write_text(f"nodes:\n  {SOURCE}\n  node: {{{node}}}\n")
    with pytest.raises(GraphError) as error_info:
        Graph.load(tmp_path / "graph.yaml").check()
    assert "hunter2" not in str(error_info.value)
