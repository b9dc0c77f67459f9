"""The one schema of the settings, and the profiles that give them their values."""
