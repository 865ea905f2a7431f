"""The product as it is installed: plug-ins, the examples, completion, extras, and the wheel."""
