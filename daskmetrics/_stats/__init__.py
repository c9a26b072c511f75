"""Small immutable records, made from one block of rows and merged with others."""
