"""Paths and expressions: read once into trees, then compiled to closures."""
