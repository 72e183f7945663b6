"""Readers of table files that infer the layout and the column types."""
