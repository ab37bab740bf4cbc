"""Guided examinations: protocols, the prompting state machine and step files."""
