"""The files of an audit of programs: reading them, and writing them mended."""
