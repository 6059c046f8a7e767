"""Writes a batch's items as a table: to a result file, or for a download."""
