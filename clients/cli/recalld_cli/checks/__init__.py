"""What `recall doctor` looks at. No check changes anything."""
