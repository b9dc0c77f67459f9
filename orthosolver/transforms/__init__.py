"""The small steps between physical frames and a network, each with a way in and a way out."""
