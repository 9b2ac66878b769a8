"""`report --html`: a page that opens from disk, on which a wearer reviews each day."""
