"""Proofs to put to both verifiers: `made` by real nodes, and `crafted` by people who hold the keys."""
