"""Facial anatomy, tracking, measures, monitoring, examination and simulation, independent of the node API."""
