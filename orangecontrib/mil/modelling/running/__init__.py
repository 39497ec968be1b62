"""Where and when the work is done: jobs side by side, and compiling ahead of the first fit."""
