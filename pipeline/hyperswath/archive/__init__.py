"""A project: dated files ingested into an archive, composited, and published as a map that stays current."""
