"""Event logs and published files in, atomic files and splits out."""
