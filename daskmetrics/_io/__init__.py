"""Opening, reading and writing stored data, with a module or folder for each format."""
