"""Entry point of `python -m hemiflow`."""

from hemiflow.cli import main

main()
