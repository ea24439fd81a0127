"""What everything rests on: randomness, validated settings, whole files and the machine."""
