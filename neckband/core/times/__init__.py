"""Times as people type them. Nothing ambiguous is guessed, since `delete` acts on the result.

dateutil and dateparser guess the order of day and month, ignore a wrong weekday and read 09:00-10:00 as a UTC offset.
"""
