"""The data sets that have a name: what is known about each, and how a copy gets here."""
