"""What a run is, and how files and flags make one."""
