"""Five witnesses, one of them dishonest, on a network that delays, repeats, loses and partitions.

The honest ones run the real `Witness`, with real signatures. A seed decides everything: what the members do
(`story`), how the network treats them (`network`) and what the dishonest one tries (`cheat`). `checks` says
what must hold, and counts the attacks that really came about.
"""
