"""Array types, threads, resource limits, atomic and temporary files, and progress events."""
