"""What a problem is: something to draw a sample from, and to score an estimate on."""
