"""The circuit language: definitions, checks, paths and expressions."""
