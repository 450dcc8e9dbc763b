"""Scoring a classifier, and the whole detector, against labels."""
