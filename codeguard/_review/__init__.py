"""Ways for an owner to see what a compiled policy does: tests, differences, replays and the review page."""
