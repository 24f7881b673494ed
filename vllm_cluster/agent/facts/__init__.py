"""What a host can tell of the possible causes of a failed run. Nothing here changes the host."""
