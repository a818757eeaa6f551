#!/bin/bash
sed -i -e 's/^pages = .*/pages = sorted({int(word) for word in sys.argv[1:]})/' \
  -e 's/^runs = .*/runs = [[page, page] for page in pages[:1]]/' /app/ranges.py
