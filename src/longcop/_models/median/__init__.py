"""Median regression for a skewed outcome."""
