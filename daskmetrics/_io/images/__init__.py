"""Label images, alone and in sets."""
