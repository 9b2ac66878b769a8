"""The recipe for the detector of other people's speech."""
