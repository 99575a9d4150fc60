"""Tables of cases, read into rows of evidence."""
