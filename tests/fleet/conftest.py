"""Makes the browser fixtures available to this directory."""

from helpers.browser_fixtures import chromium, open_page  # noqa: F401
