"""The machine that trains, and the folders that results go to."""
