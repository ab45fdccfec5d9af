"""Running trials, here or on a cluster, and keeping the finished ones."""
