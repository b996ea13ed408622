"""Reads live functions and objects: their source, their scope and their annotations."""
