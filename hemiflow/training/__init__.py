"""The training workflow: feature extraction, cross-validation and model export for a table of labeled files."""
