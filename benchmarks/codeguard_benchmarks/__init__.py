"""What `codeguard bench` runs. The commands are public; these modules are not."""
