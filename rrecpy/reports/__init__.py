"""Result tables become charts and a paper's table."""
