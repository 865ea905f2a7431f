"""The compute market's protocol: signed formats, the two sides of an order, judging answers and choosing providers.

None of that opens a socket or a file, or reads a clock; `node.services.market` connects it to a home. The client
and its sweeps, which do read and write the user's files, reach a node through actions alone.
"""
