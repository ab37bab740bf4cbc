import logging
import os
import shutil
from pathlib import Path

import pytest
import trustme
from hypothesis import settings

# As in the CLI: NumPy's threads would busy-wait on the cores that the other tests need.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

logging.getLogger("hemiflow").setLevel(logging.INFO)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    directory = Path(__file__).parents[2] / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("needs the real clips in ../shared/data")
    return directory


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "find_program" in item.fixturenames:
            item.add_marker("real_time")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("HEMIFLOW_FAIL_ON_SKIP"):
        report.outcome, report.longrepr = (
            "failed",
            f"skipped although HEMIFLOW_FAIL_ON_SKIP is set: {report.longrepr}",
        )
    return report


@pytest.fixture(scope="session")
def find_program():
    def find_executable(name):
        return shutil.which(name) or pytest.skip(f"needs {name} on the PATH")

    return find_executable


@pytest.fixture(scope="session")
def tls(tmp_path_factory):
    """The paths of a certificate for localhost and clinic.test, its private key, and its certificate authority."""
    directory, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    certificate = authority.issue_cert("localhost", "127.0.0.1", "clinic.test")
    paths = [directory / name for name in ("certificate.pem", "key.pem", "authority.pem")]
    for blob, path in zip(
        [certificate.cert_chain_pems[0], certificate.private_key_pem, authority.cert_pem], paths, strict=True
    ):
        blob.write_to_path(path)
    return paths
