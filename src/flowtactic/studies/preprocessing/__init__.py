"""Preprocessing and tuning."""
