"""One example of every format, made from fixed seeds. `formats.json` holds them for other implementations."""
