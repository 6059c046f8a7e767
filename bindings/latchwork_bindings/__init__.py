"""The outside world: functions, webhooks, item sources, limits and secrets."""
