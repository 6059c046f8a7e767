"""The durable record of executions. `schema` explains the whole model."""
