"""Records, their two framings, and the pipes and spools that carry them."""
