"""Self-contained HTML reports: one visit, recovery across visits, and classifier evaluation."""

REPORT_FORMAT_VERSION = 1
"""The value of `format` in report.json."""
DISCLAIMER = (
    "hemiflow is research software, not a medical device. Its grades have not been validated on patients, and do "
    "not replace a clinician's examination."
)
