"""What each network learns from, and what it minimises."""
