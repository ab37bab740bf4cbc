"""Reads the Kinect V2: color, depth and body frames, and HD Face animation units."""
