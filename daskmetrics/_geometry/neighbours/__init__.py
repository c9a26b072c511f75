"""Each row's nearest rows, and what they tell of its label and its batch."""
