"""Many processes on one PostgreSQL journal. Only `assembly` imports it, and only for such a URL."""
