"""The stored model, as plain data, and its migrations."""
