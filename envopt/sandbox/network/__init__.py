"""How a sandbox reaches the gateway and the hosts that it is allowed."""
