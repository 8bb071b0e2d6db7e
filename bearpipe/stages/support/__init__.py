"""Input handling that several stages share."""
