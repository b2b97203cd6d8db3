"""One module per kind of node: how a token enters it, and the commands that move it on."""
