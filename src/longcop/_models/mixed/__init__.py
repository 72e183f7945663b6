"""Linear mixed models for one outcome."""
