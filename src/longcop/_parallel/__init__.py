"""Scheduling of replicates on processes and executors."""
