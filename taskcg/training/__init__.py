"""From a run to a model and its scores."""
