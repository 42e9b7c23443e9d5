"""Table and chart writers: append columns to an input file, or write a new file."""
