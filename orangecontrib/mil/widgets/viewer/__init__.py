"""The parts of the MIL Rule Viewer."""
