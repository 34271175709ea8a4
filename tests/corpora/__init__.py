"""Reading files of documents."""
