"""The settings that are `auto`: first guesses from the data, and the trials that settle them."""
