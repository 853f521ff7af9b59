"""Sender rules, which override the score of a message's content.

`facts` derives what a model stores about senders, `entries` checks the allow and block lists, and
`updates` writes both, for `editor` or for a training run. `index` looks them up, and `rules`
decides by them.
"""
