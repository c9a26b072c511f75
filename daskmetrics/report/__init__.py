"""What an evaluation returns, and its text, HTML, JSON, CSV and plotted forms."""
