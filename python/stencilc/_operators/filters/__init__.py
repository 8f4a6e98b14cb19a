"""What `stencilc.ndimage` runs on."""
