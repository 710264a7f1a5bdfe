"""Input becomes one sparse `Ratings` value. Ids end here; positions go on."""
