"""One module for each command: its work, as a function of records or batches."""
