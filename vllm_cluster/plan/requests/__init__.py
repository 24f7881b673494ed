"""What each step is asked to do. A request comes from config alone, and shows in `preview --diff`."""
