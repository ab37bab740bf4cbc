from hemiflow.testing import run_node
from my_nodes import Highest

rows = run_node(Highest, [{"x": 3}, {"x": 1}], channels="x")
assert [row["x"] for row in rows] == [3, 3]
