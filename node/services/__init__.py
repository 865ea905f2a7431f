"""The built-in services, which load through the same entry points as anyone else's.

A service's `__init__` holds its declarations: actions, results and tables. Anyone may import those. Its
other modules hold handlers, which only `dispatch` calls and no other service imports.
"""
