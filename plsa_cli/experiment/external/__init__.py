"""Models that are not ours: a class of the user, or a file of predictions."""
