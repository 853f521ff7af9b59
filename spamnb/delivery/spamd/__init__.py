"""A server for SpamAssassin's spamd protocol.

`server` opens the listening socket and forks the workers. Each `worker` runs an event loop that
parses requests with `protocol` and gets their replies from `replies`. A worker passes TELL
requests to a process of its own, in `training`.
"""
