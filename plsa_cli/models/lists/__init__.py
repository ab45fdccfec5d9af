"""Models that rank items from what a user picked, and predict no rating. They take ratings or events."""
