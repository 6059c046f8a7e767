"""Where the items of a batch come from: files and generators, read a page at a time."""
