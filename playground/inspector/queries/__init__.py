"""What the renderer may ask without changing a run, a module for each group of panels."""
