"""What a fitted model answers: lists, similar items and reasons."""
