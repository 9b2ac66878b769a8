"""What is on the disk: records, the journal, the store's identity, its clock and its encryption."""
