"""Plain data and limits that every other package uses."""
