"""The forms of `neckband report`: a table, CSV, JSON and a page."""
