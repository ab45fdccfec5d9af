"""One table in, one table out: files and frames in any form, before their columns have a meaning."""
