"""Fuzzing of every parser of ours.

`targets` says what each parser may do with any bytes, and makes its seeds. `run` searches with atheris, and
writes what it finds to `findings/TARGET/`. `test_replay` replays seeds and findings, and needs no atheris.
"""
