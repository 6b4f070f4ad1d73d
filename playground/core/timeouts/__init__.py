"""What holds a constraint that explodes to its limits of time and memory."""
