"""What the viewer's pictures show, before anything is drawn."""
