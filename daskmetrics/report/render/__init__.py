"""Text, pages and plots. They read the data of a report, and add nothing to it."""
