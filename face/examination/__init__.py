"""Grading of an examination: from faces or animation units to an affected side, a category and scores."""
