"""Table summaries, bin thresholds, and label-free feature encoding."""
