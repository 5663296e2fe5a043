"""How often a real model makes the right tool call, alone and through the gateway."""
