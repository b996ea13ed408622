"""Derivatives of whole functions."""
