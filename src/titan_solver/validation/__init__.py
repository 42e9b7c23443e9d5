"""What can be known about a script with no model: how it relates to the question's values."""
