"""Video frames, and the readers and writers of videos, photos, tables and recordings."""
