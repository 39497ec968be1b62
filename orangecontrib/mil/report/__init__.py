"""All that MIL Rule Viewer shows and says, without Qt. Start at `review`."""
