"""The files that outlive a run: baselines, recordings and the corpus."""
