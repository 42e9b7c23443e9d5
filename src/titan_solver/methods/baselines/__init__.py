"""The methods that the TITAN paper compares itself with."""
