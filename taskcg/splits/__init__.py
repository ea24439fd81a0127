"""The splits beyond the paper's five, their files, and measures of whole splits."""
