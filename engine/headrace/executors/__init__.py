"""The executors that Headrace brings, for steps that need no code."""
