"""What a notebook does first and last, and how to get and run the notebooks."""
