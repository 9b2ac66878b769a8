"""The files in a folder that `separate` or `export` wrote, besides its tracks. Importing this does not load NumPy."""

LABELS, OTHERS, METADATA = "speech.txt", "others.txt", "metadata.json"
PLOT = "plot.png"
TRANSCRIPT_TEXT, TRANSCRIPT_SRT = "transcript.txt", "transcript.srt"
WORDS_FOLDER = "words"
WORDS_FILES = f"{WORDS_FOLDER}/[0-9][0-9][0-9][0-9].tsv"
