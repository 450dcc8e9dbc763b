"""Algorithms, preprocessing, resampling and tuning, and the pipeline that joins them."""
