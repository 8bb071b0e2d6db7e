"""The records that workers send, and merging and checking them."""
