"""The tactic classifier: its features, its learners and its file."""
