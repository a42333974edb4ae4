"""Plain data that every other layer passes around, and the toolbox API."""
