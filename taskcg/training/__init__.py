"""From a run to a model and its scores, around the loop of `taskcg.train`."""
