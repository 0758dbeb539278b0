"""What is stored: photographs, their vectors and the marks made on them."""
