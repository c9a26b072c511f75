"""The public results. Each joins its data, from `data`, to its forms, from `render`."""
