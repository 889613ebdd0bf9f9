"""Link prediction: what may be seen, evidence about pairs, the scorer and ranking."""
