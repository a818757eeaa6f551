import sys

pages = [int(word) for word in sorted(sys.argv[1:])]
runs = [[pages[0], pages[0]]]
for page in pages[1:]:
    if page == runs[-1][1] + 1:
        runs[-1][1] = page
    else:
        runs.append([page, page])
print(",".join(f"{first}-{last}" if last > first else str(first) for first, last in runs))
