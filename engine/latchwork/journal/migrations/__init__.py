"""The steps that make the journal's tables, one module or package for each format."""
