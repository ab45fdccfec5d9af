"""Rating prediction: fit, compare and use models."""

__version__ = "0.1.0"
