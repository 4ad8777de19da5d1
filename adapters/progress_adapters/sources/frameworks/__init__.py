"""What it takes to read a framework's own object, and to cancel its work. None of them is imported."""
