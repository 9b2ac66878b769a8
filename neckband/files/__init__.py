"""Separates recordings that already exist."""
