"""From files and folders to rows, and the recipe that says how they were read."""
