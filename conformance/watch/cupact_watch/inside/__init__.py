"""What runs inside the watched program. It needs only the standard library."""
