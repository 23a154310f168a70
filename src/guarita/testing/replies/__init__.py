"""Each dialect's side of the wire: it reads a conversation, and writes replies, streams and errors.

Every module has `read`, `plain`, `stream`, `error` and `error_frame`. They do no I/O.
"""
