"""What is stored: photographs, their vectors, and marks. Start reading at `collection`."""
