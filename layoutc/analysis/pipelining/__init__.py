"""What software pipelining asks of a loop: its ops' costs, their dependences, and a schedule."""
