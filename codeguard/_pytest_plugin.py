"""The pytest plugin for gate cases."""
