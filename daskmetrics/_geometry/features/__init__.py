"""What single features tell: their scales, and how the clusters differ in them."""
