import hemiflow

graph = hemiflow.Graph.load("measure", source="simulated", duration="5s")
graph.add("speed", "derivative", "measures", channels="eye_gap_*")

for row in graph.stream("speed", out="results/speed"):
    print(row["time_s"], row["eye_gap_left_mm_per_s"])
