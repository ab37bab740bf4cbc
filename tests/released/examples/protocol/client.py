import sys
from hemiflow import Client

with Client(sys.argv[1]) as client:  # the viewer's link
    client.subscribe("measures", "eye_gap_*", rate=5)
    client.subscribe("alerts")
    for message in client:
        if message["type"] == "signal":
            print(message["time"], message["values"])
        elif message["type"] == "event":
            print(message["name"], message["details"]["message"])
