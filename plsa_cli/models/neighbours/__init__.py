"""Neighbourhood models: a rating is predicted from the ratings of similar items, or of similar users."""
