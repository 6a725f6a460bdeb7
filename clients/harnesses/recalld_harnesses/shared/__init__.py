"""What a harness folder provides, and the parts that several of them use."""
