"""Your own modules and models: loading them, and telling when their code has changed."""
