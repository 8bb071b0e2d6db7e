"""Open inputs, text or typed. Each gives its first rows for header detection, then its raw batches."""
