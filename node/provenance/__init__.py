"""Models of the world, and how far they can be trusted. This touches no file, socket or home.

A `Model` is read from an Org entry (`reading`) and computed by its `formula`. Its measurements tell bias from noise
(`residuals`), give new parameters (`fitting`) and move its envelope (`widening`). What was learned becomes splices
(`writing`) or a signed `update`. Whatever is wrong with a model is `Invalid`. docs/provenance.md is the manual.
"""
