"""Bundled policies, for `include:`."""
