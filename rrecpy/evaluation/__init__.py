"""One fold job and one runner, under every function that evaluates."""
