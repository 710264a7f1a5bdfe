"""Files become a `Table`: unpacking, telling the format and the dialect, and parsing."""
