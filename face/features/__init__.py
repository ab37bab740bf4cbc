"""Feature extractors that reimplement published methods."""
