"""A network on one machine, to test against: real relays and real serving nodes, each a process.

A `plan` says who is in a testnet and where its files lie. `lifecycle` brings it up and down through
`processes`, `people` makes the homes and introduces them, `logs` reads what they all say, and `echo` is a bot.
This package is a user of the node like any other: it runs commands and uses `Client`, and opens no database.
"""
