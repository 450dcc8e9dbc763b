"""Fitting classifiers and forecasters to labelled flows, and evaluating them."""
