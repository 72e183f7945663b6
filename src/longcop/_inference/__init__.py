"""Tests, intervals, resampling and sampling that all models share."""
