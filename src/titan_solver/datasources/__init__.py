"""The implementations of `DataSource`, and loading a question's tables from them."""
