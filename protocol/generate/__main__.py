from protocol.generate import sources

for path, source in sources().items():
    path.write_text(source)
