"""Tests of where log messages and links are printed."""

import subprocess
import sys
from textwrap import dedent

PROGRAM = dedent("""
    from hemiflow import Graph, Signal, Source, Stream

    class Sensor(Source):
        def connect(self):
            return Stream.of_signals(["x"])

        def items(self):
            self.context.set_source_state(self.node_name, "live")
            self.context.announce_link("Watch", "http://127.0.0.1/?token=abc")
            yield Signal(0, [1])

    Graph().add("sensor", Sensor).run()
""")


def run_program(setup=""):
    return subprocess.run([sys.executable, "-c", setup + PROGRAM], capture_output=True, text=True, check=True)


def test_messages_and_links_go_to_stderr_when_logging_is_not_configured():
    assert run_program().stderr == "sensor: live\nWatch: http://127.0.0.1/?token=abc\n"


def test_configured_logging_receives_messages_but_no_links():
    process = run_program("import logging, sys; logging.basicConfig(stream=sys.stdout, level='DEBUG')")
    assert process.stdout == "INFO:hemiflow.engine.context:sensor: live\n"
    assert process.stderr == "Watch: http://127.0.0.1/?token=abc\n"


def test_logging_configured_after_a_run_keeps_its_level():
    setup = PROGRAM + "import logging, sys; logging.basicConfig(stream=sys.stdout, level='WARNING')"
    process = run_program(setup)
    assert process.stdout == ""
    assert process.stderr.count("sensor: live") == 1
