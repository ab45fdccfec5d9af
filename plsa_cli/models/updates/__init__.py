"""What models share to take in new ratings."""
