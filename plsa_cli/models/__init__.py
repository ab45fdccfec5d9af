"""The models, their settings and their files."""
