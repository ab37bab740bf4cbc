"""Online detectors for a running session: blinks, movement symmetry and alert conditions."""
