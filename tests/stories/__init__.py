"""What people do with the product from beginning to end, through the real command line."""
