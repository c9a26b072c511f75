"""What reports and comparisons hold, what follows from that, and how it is saved."""
