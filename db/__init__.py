"""The store of sessions, results and feedback."""
