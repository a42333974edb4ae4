"""The hooks of coding agents: setting them up, and translating their events for the `Enforcer`."""
