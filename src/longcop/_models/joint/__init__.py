"""Two outcomes joined by a copula."""
