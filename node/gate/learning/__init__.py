"""From what went wrong to a rule, with no I/O.

`drafts` writes rules for one request, widest first, and `habits` for what the oracle keeps being asked. `replay`
says what a rule would have changed, and `trial` picks the widest draft that is proved and spoils nothing. `probes`
are requests that are only ever judged. Keeping the queue and deploying are the hardening service's job.
"""
