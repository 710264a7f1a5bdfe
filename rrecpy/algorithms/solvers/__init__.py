"""Ways to fit factors that several algorithms share."""
