"""Resampling for rare tactics."""
