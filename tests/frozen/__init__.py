"""What each release wrote, which every later one must open; and test vectors. docs/formats.md lists them."""
