"""One small module for each command: arguments and help, no logic."""
