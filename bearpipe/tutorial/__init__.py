"""The four programs of John Costella's Bear tutorial, as wrappers of `bearpipe.cli`."""
