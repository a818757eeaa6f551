"""One set of parsers for the requests and replies of the four model protocols."""
