"""Reading the harnesses' transcripts. Parsers only parse; one reader feeds the store."""
