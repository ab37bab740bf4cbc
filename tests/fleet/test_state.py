"""The lock on a fleet's output directory."""

import pytest

from hemiflow.engine.errors import OutputError
from hemiflow.fleet.state import lock_output_directory


def test_output_directory_lock_is_exclusive_until_released(tmp_path):
    with (
        lock_output_directory(tmp_path),
        pytest.raises(OutputError, match="Another fleet is running"),
        lock_output_directory(tmp_path),
    ):
        pass
    with lock_output_directory(tmp_path):
        pass
