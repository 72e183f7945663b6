"""From a data frame and a formula to plain arrays, sorted by subject and time."""
