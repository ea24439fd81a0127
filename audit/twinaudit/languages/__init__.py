"""The built-in languages. Each is a file of the same form as a user's."""
