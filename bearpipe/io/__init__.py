"""Reading tables into batches of typed rows, and writing predictions."""
