"""What a split gives away, before any training."""
