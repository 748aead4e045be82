"""File readers, which convert a document to lines of text and a table to rows."""
