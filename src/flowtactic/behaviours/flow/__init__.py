"""Behaviours that show in the shape of connections."""
