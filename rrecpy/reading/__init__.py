"""Files and tables become `Ratings`."""
