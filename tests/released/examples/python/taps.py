# taps.py
import math
from hemiflow import Event, Node, Signal, Sink, Source, Stream


class Wave(Source):
    rate: float = 20

    def connect(self):
        return Stream.of_signals(["height_mm"])

    def items(self):
        for index in range(round(3 * self.rate)):
            time = index / self.rate
            yield Signal(time, [math.cos(math.tau * time)])


class Taps(Node):
    outputs = {"count": Signal, "taps": Event}

    def connect(self, stream):
        self.position, self.count, self.was_down = stream.index("height_mm"), 0, False
        return {"count": Stream.of_signals(["taps"]), "taps": Stream.of_events(["number"])}

    def process(self, signal):
        is_down = signal.values[self.position] < -0.5
        is_tap, self.was_down = is_down and not self.was_down, is_down
        self.count += is_tap
        tap = Event.at(signal.time, "tap", number=self.count) if is_tap else None
        return {"count": Signal(signal.time, [self.count]), "taps": tap}


class Say(Sink):
    inputs = {"in": Event}

    def process(self, event):
        print(f"{event.name} {event.details['number']} at {event.time:.2f} s")
