"""Recipes, cross-validation and model files for feature tables. Independent of the nodes."""
