"""Online learning with River: classification from a viewer's labels, and drift detection against a baseline."""
