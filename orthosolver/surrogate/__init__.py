"""A dynamics model inside its transforms: its step, rollouts, error bars and file."""
