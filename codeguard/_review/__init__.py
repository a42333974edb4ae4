"""Ways for an owner to see what a compiled policy does: tests, differences and the review page."""
