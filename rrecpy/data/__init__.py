"""The `Ratings` value: its ids, statistics and filters, and a synthetic sample."""
