"""Entry points of the programs that run beside a cluster."""
