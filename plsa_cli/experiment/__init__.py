"""Configs, tuning, running trials and keeping their results."""
